#include "formats/csv/spellings.h"

#include <fmt/core.h>

#include <map>

#include "formats/csv/numbers.h"
#include "text/text.h"

namespace gradweave {

std::string plain_spelling(std::string_view word) {
  if (const std::optional<CellNumber> number = parse_number(word, '.'))
    return number->integer ? std::to_string(*number->integer) : fmt::format("{}", number->real);
  word = trim(word);
  if (word.ends_with('.')) word.remove_suffix(1);
  std::string plain;
  for (size_t at = 0; at < word.size(); ++at) {
    // U+FF01 to U+FF5E are ASCII at full width. An encoder's cell may end in the middle of one.
    const std::string_view lead = word.substr(at, 2);
    const bool is_wide = (lead == "\xEF\xBC" || lead == "\xEF\xBD") && at + 2 < word.size();
    plain += is_wide ? static_cast<char>((word[at + 1] == '\xBC' ? 0x20 : 0x60) + (word[at + 2] & 0x3F))
                     : word[at];
    if (is_wide) at += 2;
  }
  return lower_case(plain);
}

namespace {

/// U+0300 to U+033F, which has the usual ones.
constexpr char accent_lead = '\xCC';

/// With '?' for each letter that is not ASCII, or has an accent after it.
std::string without_accented(std::string_view word) {
  std::string outline;
  for (const char byte : word) {
    if (byte == accent_lead && !outline.empty()) outline.pop_back();
    if ((byte & 0xC0) != 0x80) outline += (byte & 0x80) == 0 ? byte : '?';
  }
  return outline;
}

}  // namespace

std::optional<std::pair<std::string, std::string>> find_respelling(const std::vector<std::string>& words) {
  std::map<std::string, std::string_view> by_spelling, composed;
  for (const std::string& word : words) {
    const auto [first, is_new] = by_spelling.emplace(plain_spelling(word), word);
    if (!is_new) return std::pair(std::string(first->second), word);
    if (word.find(accent_lead) == std::string::npos) composed.emplace(without_accented(word), word);
  }
  for (const std::string& word : words) {
    if (word.find(accent_lead) == std::string::npos) continue;
    if (const auto twin = composed.find(without_accented(word)); twin != composed.end())
      return std::pair(std::string(twin->second), word);
  }
  return {};
}

}  // namespace gradweave
