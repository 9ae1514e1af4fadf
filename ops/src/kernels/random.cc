// Philox4x32-10 (Salmon et al., 2011). The counter is (place, draw), so any part of any draw can be made on
// its own. Sixteen counters go through the rounds side by side, whatever the vector width.
#include "variant.h"

namespace gradweave::kernels::GRADWEAVE_VARIANT {
namespace {

constexpr int counters = 16;

struct Bits {
  uint32_t words[4][counters];
};

Bits philox(uint64_t key, uint64_t draw, uint64_t first_place) {
  Bits bits;
#pragma omp simd
  for (int lane = 0; lane < counters; ++lane) {
    // `first_place` is a multiple of `counters`, so the lane never carries.
    uint32_t a = static_cast<uint32_t>(first_place) + lane;
    uint32_t b = first_place >> 32;
    uint32_t c = draw;
    uint32_t d = draw >> 32;
    uint32_t key_low = key;
    uint32_t key_high = key >> 32;
#pragma GCC unroll 10
    for (int round = 0; round < 10; ++round) {
      const uint64_t first = uint64_t{0xD2511F53} * a;
      const uint64_t second = uint64_t{0xCD9E8D57} * c;
      a = static_cast<uint32_t>(second >> 32) ^ b ^ key_low;
      b = second;
      c = static_cast<uint32_t>(first >> 32) ^ d ^ key_high;
      d = first;
      key_low += 0x9E3779B9;
      key_high += 0xBB67AE85;
    }
    bits.words[0][lane] = a;
    bits.words[1][lane] = b;
    bits.words[2][lane] = c;
    bits.words[3][lane] = d;
  }
  return bits;
}

void to_reals(const Bits& bits, float* reals) {
  for (int word = 0; word < 4; ++word) {
#pragma omp simd
    for (int lane = 0; lane < counters; ++lane) {
      reals[word * counters + lane] =
          static_cast<float>(static_cast<int32_t>(bits.words[word][lane] >> 8)) * 0x1p-24F;
    }
  }
}

void to_reals(const Bits& bits, double* reals) {
  for (int pair = 0; pair < 2; ++pair) {
    for (int lane = 0; lane < counters; ++lane) {
      const uint64_t both = uint64_t{bits.words[2 * pair][lane]} << 32 | bits.words[2 * pair + 1][lane];
      reals[pair * counters + lane] = static_cast<double>(static_cast<int64_t>(both >> 11)) * 0x1p-53;
    }
  }
}

template <class T>
void uniform(uint64_t key, uint64_t draw, int64_t first, T* output, int64_t count) {
  constexpr int64_t block = sizeof(Bits) / sizeof(T);
  static_assert(random_block % block == 0);
  T last[block];
  for (int64_t done = 0; done < count; done += block) {
    const bool is_whole = count - done >= block;
    to_reals(philox(key, draw, (first + done) / block * counters), is_whole ? output + done : last);
    if (!is_whole) __builtin_memcpy(output + done, last, (count - done) * sizeof(T));
  }
}

}  // namespace

void add_random(Table& table) {
  table.float32.uniform = uniform<float>;
  table.float64.uniform = uniform<double>;
}

}  // namespace gradweave::kernels::GRADWEAVE_VARIANT
