#include "text/text.h"

#include <gradweave/data/files.h>

#include "core/fail.h"
#include "core/text.h"
#include "io/byte_stream.h"

namespace gradweave {
namespace {

bool is_continuation(char byte) { return (byte & 0xC0) == 0x80; }

const std::string& from_windows_1252(char byte) {
  static const std::vector<std::string> characters = [] {
    std::vector<std::string> all;
    for (int code = 0; code < 256; ++code) all.push_back(decode(std::string(1, code), "WINDOWS-1252", 1));
    return all;
  }();
  return characters[static_cast<unsigned char>(byte)];
}

}  // namespace

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return lower;
}

std::string to_utf8(std::string_view bytes) {
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) return decode(bytes, "UTF-16", 2);
  if (bytes.starts_with(utf8_mark)) bytes.remove_prefix(utf8_mark.size());
  return mend_utf8(bytes, from_windows_1252);
}

std::string excerpt(std::string_view text) {
  size_t length = std::min<size_t>(text.size(), 60);
  while (length < text.size() && length > 0 && is_continuation(text[length])) --length;
  std::string shown = "'";
  for (const char letter : text.substr(0, length)) {
    const auto byte = static_cast<unsigned char>(letter);
    shown += byte < ' ' || byte == 0x7F ? fmt::format("\\x{:02x}", byte) : std::string(1, letter);
  }
  return shown + (length < text.size() ? "...'" : "'");
}

std::string excerpts(const std::vector<std::string>& texts) {
  constexpr size_t most = 12;
  std::string list;
  for (size_t index = 0; index < std::min(texts.size(), most); ++index) {
    list += (index > 0 ? ", " : "") + excerpt(texts[index]);
  }
  if (texts.size() > most) list += fmt::format(" and {} more", texts.size() - most);
  return texts.empty() ? "none" : list;
}

std::string read_text(const std::filesystem::path& path) {
  ByteStream stream(path);
  stream.reject_unless_text();
  return to_utf8(stream.read_rest());
}

}  // namespace gradweave
