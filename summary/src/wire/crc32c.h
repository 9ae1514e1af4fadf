// The checksum of all of TensorFlow's files. It is not zlib's CRC-32.
#pragma once

#include <bit>
#include <cstdint>
#include <string_view>

namespace gradweave {

/// The CRC-32C of `bytes`, or of what gave `so_far` followed by `bytes`.
uint32_t crc32c(std::string_view bytes, uint32_t so_far = 0);
/// The same without the processor's instruction for it.
uint32_t portable_crc32c(std::string_view bytes, uint32_t so_far = 0);

/// The form in which a checksum is stored.
constexpr uint32_t mask_crc(uint32_t crc) { return std::rotr(crc, 15) + 0xA282EAD8; }

}  // namespace gradweave
