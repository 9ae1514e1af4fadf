// Text without the locale: nothing here depends on the program's settings.
#pragma once

#include <charconv>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace gradweave {

inline constexpr std::string_view utf8_mark = "\xEF\xBB\xBF";

constexpr bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }
constexpr bool is_space(char letter) { return letter == ' ' || (letter >= '\t' && letter <= '\r'); }

constexpr std::string_view trim(std::string_view text) {
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  return text;
}

/// Nothing unless all of the text is one number.
template <class T>
std::optional<T> parse_whole(std::string_view text) {
  T value{};
  const auto [end, problem] = std::from_chars(text.data(), text.data() + text.size(), value);
  return problem == std::errc() && end == text.data() + text.size() ? std::optional(value) : std::nullopt;
}

/// Changes only ASCII letters.
std::string lower_case(std::string_view text);
/// As `read_text` describes.
std::string to_utf8(std::string_view bytes);

/// A piece of a file for a message: in quotes, cut to a line's length, and without control characters.
std::string excerpt(std::string_view text);
/// "'a', 'b', 'c'", cut short if there are many.
std::string excerpts(const std::vector<std::string>& texts);

}  // namespace gradweave
