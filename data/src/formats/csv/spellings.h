#pragma once

#include <optional>
#include <string>
#include <vector>

namespace gradweave {

/// The same for a word in any letter case or width, with blanks or a full stop, and for equal numbers.
std::string plain_spelling(std::string_view word);

/// Two of the words that are likely one word spelled twice: in another letter case or width, with blanks or a
/// full stop at an end, with accents as characters of their own, or as the same number.
std::optional<std::pair<std::string, std::string>> find_respelling(const std::vector<std::string>& words);

}  // namespace gradweave
