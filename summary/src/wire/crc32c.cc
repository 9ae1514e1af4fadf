#include "wire/crc32c.h"

#include <array>

#include "wire/bytes.h"

namespace gradweave {
namespace {

/// Row k holds the checksum of each byte followed by k zeros, so that eight bytes take one step.
constexpr auto tables = [] {
  std::array<std::array<uint32_t, 256>, 8> rows{};
  for (uint32_t byte = 0; byte < 256; ++byte) {
    uint32_t crc = byte;
    for (auto& row : rows) {
      for (int bit = 0; bit < 8; ++bit) crc = (crc >> 1) ^ (crc & 1 ? 0x82F63B78 : 0);
      row[byte] = crc;
    }
  }
  return rows;
}();

#ifdef __x86_64__
[[gnu::target("sse4.2")]] uint32_t hardware_crc32c(std::string_view bytes, uint32_t so_far) {
  uint64_t crc = ~so_far;
  for (; bytes.size() >= 8; bytes.remove_prefix(8)) crc = __builtin_ia32_crc32di(crc, load<uint64_t>(bytes));
  for (const char byte : bytes) crc = __builtin_ia32_crc32qi(crc, byte);
  return ~static_cast<uint32_t>(crc);
}
#endif

}  // namespace

uint32_t portable_crc32c(std::string_view bytes, uint32_t so_far) {
  uint32_t crc = ~so_far;
  for (; bytes.size() >= 8; bytes.remove_prefix(8)) {
    const uint64_t word = load<uint64_t>(bytes) ^ crc;
    crc = 0;
    for (int place = 0; place < 8; ++place) crc ^= tables[7 - place][(word >> (8 * place)) & 0xFF];
  }
  for (const char byte : bytes) crc = (crc >> 8) ^ tables[0][(crc ^ byte) & 0xFF];
  return ~crc;
}

uint32_t crc32c(std::string_view bytes, uint32_t so_far) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("sse4.2")) return hardware_crc32c(bytes, so_far);
#endif
  return portable_crc32c(bytes, so_far);
}

}  // namespace gradweave
