#include "text/text.h"

#include <gradweave/data/files.h>

#include "core/fail.h"
#include "io/byte_stream.h"

namespace gradweave {
namespace {

bool is_continuation(char byte) { return (byte & 0xC0) == 0x80; }

/// The length of the well-formed UTF-8 character that `text` begins with, or 0.
size_t character_length(std::string_view text) {
  const auto first = static_cast<unsigned char>(text[0]);
  if (first < 0x80) return 1;
  const size_t length = first < 0xC2 ? 0 : first < 0xE0 ? 2 : first < 0xF0 ? 3 : first < 0xF5 ? 4 : 0;
  if (length == 0 || text.size() < length ||
      !std::ranges::all_of(text.substr(1, length - 1), is_continuation)) {
    return 0;
  }
  const auto second = static_cast<unsigned char>(text[1]);
  const bool overlong = (first == 0xE0 && second < 0xA0) || (first == 0xF0 && second < 0x90);
  const bool no_character = (first == 0xED && second >= 0xA0) || (first == 0xF4 && second >= 0x90);
  return overlong || no_character ? 0 : length;
}

size_t valid_length(std::string_view text) {
  size_t done = 0;
  while (done < text.size()) {
    const size_t length = character_length(text.substr(done));
    if (length == 0) break;
    done += length;
  }
  return done;
}

char32_t from_windows_1252(unsigned char byte) {
  constexpr std::u32string_view from_0x80 = U"€�‚ƒ„…†‡ˆ‰Š‹Œ�Ž��‘’“”•–—˜™š›œ�žŸ";
  static_assert(from_0x80.size() == 32);
  return byte < 0xA0 ? from_0x80[byte - 0x80] : byte;
}

std::string from_utf16(std::string_view bytes, bool big_endian) {
  const auto unit = [&](size_t at) -> char32_t {
    if (at + 1 >= bytes.size()) return 0xFFFD;
    return static_cast<unsigned char>(bytes[at + !big_endian]) << 8 |
           static_cast<unsigned char>(bytes[at + big_endian]);
  };
  std::string text;
  for (size_t at = 0; at < bytes.size(); at += 2) {
    char32_t character = unit(at);
    if (character >> 10 == 0xD800 >> 10 && unit(at + 2) >> 10 == 0xDC00 >> 10) {
      at += 2;
      character = 0x10000 + ((character & 0x3FF) << 10) + (unit(at) & 0x3FF);
    }
    append_utf8(character, text);
  }
  return text;
}

}  // namespace

std::string lower_case(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    if (letter >= 'A' && letter <= 'Z') letter = static_cast<char>(letter - 'A' + 'a');
  }
  return lower;
}

void append_utf8(char32_t character, std::string& text) {
  if (character > 0x10FFFF || (character >= 0xD800 && character < 0xE000)) character = 0xFFFD;
  const int continuations = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
  constexpr unsigned char lead[] = {0, 0xC0, 0xE0, 0xF0};
  text += static_cast<char>(lead[continuations] | character >> 6 * continuations);
  for (int rest = continuations - 1; rest >= 0; --rest) {
    text += static_cast<char>(0x80 | (character >> 6 * rest & 0x3F));
  }
}

std::string to_utf8(std::string bytes) {
  if (bytes.starts_with("\xFF\xFE") || bytes.starts_with("\xFE\xFF")) {
    return from_utf16(std::string_view(bytes).substr(2), bytes[0] == '\xFE');
  }
  if (bytes.starts_with(utf8_mark)) bytes.erase(0, utf8_mark.size());
  if (valid_length(bytes) == bytes.size()) return bytes;
  std::string text;
  for (std::string_view rest = bytes; !rest.empty();) {
    const size_t length = valid_length(rest);
    text += rest.substr(0, length);
    if (length == 0) append_utf8(from_windows_1252(rest[0]), text);
    rest.remove_prefix(std::max<size_t>(length, 1));
  }
  return text;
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
