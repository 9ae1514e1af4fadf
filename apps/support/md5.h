#pragma once

#include <array>
#include <cstdint>
#include <string>

namespace gradweave::apps {

/// RFC 1321. It tells a wrong or damaged download from the right one, as `md5sum` would.
class Md5 {
 public:
  void add(std::string_view bytes);
  /// 32 hexadecimal digits. Nothing may be added afterwards.
  std::string finish();

 private:
  void digest_block();

  std::array<uint32_t, 4> state_{0x67452301, 0xEFCDAB89, 0x98BADCFE, 0x10325476};
  std::array<uint32_t, 16> block_{};
  uint64_t size_ = 0;
};

}  // namespace gradweave::apps
