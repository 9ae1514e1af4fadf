#include "support/md5.h"

#include <fmt/core.h>

#include <bit>
#include <cmath>

namespace gradweave::apps {

void Md5::add(std::string_view bytes) {
  for (const char byte : bytes) {
    block_[size_ / 4 % 16] |= uint32_t{static_cast<unsigned char>(byte)} << size_ % 4 * 8;
    if (++size_ % 64 == 0) digest_block();
  }
}

void Md5::digest_block() {
  static const std::array<uint32_t, 64> sines = [] {
    std::array<uint32_t, 64> table{};
    for (int step = 0; step < 64; ++step)
      table[step] = static_cast<uint32_t>(std::abs(std::sin(step + 1)) * 0x1p32);
    return table;
  }();
  constexpr int rotations[4][4] = {{7, 12, 17, 22}, {5, 9, 14, 20}, {4, 11, 16, 23}, {6, 10, 15, 21}};
  auto [a, b, c, d] = state_;
  for (int step = 0; step < 64; ++step) {
    const int round = step / 16;
    const uint32_t mixed[] = {(b & c) | (~b & d), (d & b) | (~d & c), b ^ c ^ d, c ^ (b | ~d)};
    const int word[] = {step, 5 * step + 1, 3 * step + 5, 7 * step};
    const uint32_t sum = a + mixed[round] + sines[step] + block_[word[round] % 16];
    a = d;
    d = c;
    c = b;
    b += std::rotl(sum, rotations[round][step % 4]);
  }
  state_ = {state_[0] + a, state_[1] + b, state_[2] + c, state_[3] + d};
  block_ = {};
}

std::string Md5::finish() {
  const uint64_t bits = size_ * 8;
  std::string ending = "\x80";
  while ((size_ + ending.size()) % 64 != 56) ending += '\0';
  for (int shift = 0; shift < 64; shift += 8) ending += static_cast<char>(bits >> shift);
  add(ending);
  std::string digits;
  for (int byte = 0; byte < 16; ++byte)
    digits += fmt::format("{:02x}", state_[byte / 4] >> byte % 4 * 8 & 0xFF);
  return digits;
}

}  // namespace gradweave::apps
