#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace gradweave {

/// Visits each run of letters and digits, of any script, in lower case. Bytes that are no UTF-8 part words.
void split_words(std::string_view text, const std::function<void(const std::string& word)>& visit);

}  // namespace gradweave
