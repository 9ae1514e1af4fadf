// Turning bytes into UTF-8.
#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace gradweave {

/// `text` with `replace(byte)` for each byte that is no part of a UTF-8 character.
std::string mend_utf8(std::string_view text, const std::function<std::string(char byte)>& replace);
/// The same with U+FFFD. TensorBoard gives up on a file that has such a byte in a tag.
std::string valid_utf8(std::string_view text);

/// `bytes` in iconv's `encoding`, as UTF-8. Each `unit` bytes that are no character become U+FFFD.
std::string decode(std::string_view bytes, const char* encoding, size_t unit);

}  // namespace gradweave
