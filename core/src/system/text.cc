#include "core/text.h"

#include <iconv.h>
#include <utf8.h>

#include <array>
#include <memory>

#include "core/fail.h"

namespace gradweave {

std::string mend_utf8(std::string_view text, const std::function<std::string(char)>& replace) {
  std::string mended;
  for (auto start = text.begin(); start != text.end();) {
    const auto invalid = utf8::find_invalid(start, text.end());
    mended.append(start, invalid);
    if (invalid == text.end()) break;
    mended += replace(*invalid);
    start = invalid + 1;
  }
  return mended;
}

std::string valid_utf8(std::string_view text) {
  return mend_utf8(text, [](char) { return "\uFFFD"; });
}

std::string decode(std::string_view bytes, const char* encoding, size_t unit) {
  const iconv_t opened = iconv_open("UTF-8", encoding);
  if (reinterpret_cast<intptr_t>(opened) == -1) fail("this system's iconv cannot read {}", encoding);
  const std::unique_ptr<void, int (*)(iconv_t)> converter(opened, iconv_close);

  std::string text;
  std::array<char, 4096> block;
  char* in = const_cast<char*>(bytes.data());
  for (size_t left = bytes.size(); left > 0;) {
    char* out = block.data();
    size_t room = block.size();
    const bool is_stuck = iconv(opened, &in, &left, &out, &room) == SIZE_MAX && errno != E2BIG;
    text.append(block.data(), out);
    if (!is_stuck) continue;
    text += "\uFFFD";
    in += std::min(unit, left);
    left -= std::min(unit, left);
  }
  return text;
}

}  // namespace gradweave
