// Max pooling with 2x2 windows, and its gradient from one byte for each window: which corner won.
#include "vector.h"

namespace gradweave::kernels::GRADWEAVE_VARIANT {
namespace {

using Bytes = uint8_t __attribute__((vector_size(lanes)));

GRADWEAVE_INLINE inline Bytes narrowed(Mask corners) {
#if defined(__AVX2__) && GRADWEAVE_LANES == 8
  const auto whole = reinterpret_cast<__m256i>(corners);
  const __m128i words = _mm_packs_epi32(_mm256_castsi256_si128(whole), _mm256_extracti128_si256(whole, 1));
  return reinterpret_cast<Bytes>(_mm_cvtsi128_si64(_mm_packus_epi16(words, words)));
#else
  return __builtin_convertvector(corners, Bytes);
#endif
}

GRADWEAVE_INLINE inline Mask widened(Bytes corners) {
#if defined(__AVX2__) && GRADWEAVE_LANES == 8
  return reinterpret_cast<Mask>(_mm256_cvtepu8_epi32(_mm_cvtsi64_si128(reinterpret_cast<int64_t>(corners))));
#else
  return __builtin_convertvector(corners, Mask);
#endif
}

/// Calls `visit(pooled place, top left place, offset to the right, offset down, lanes)`. At an edge that the
/// window hangs over, the offset is zero.
template <class Visit>
GRADWEAVE_INLINE inline void for_each_window(Pool2x2Shape image, Visit visit) {
  for (int64_t row = 0; row < image.pooled_height; ++row) {
    const int64_t down = 2 * row + 1 < image.height ? image.width * image.channels : 0;
    for (int64_t column = 0; column < image.pooled_width; ++column) {
      const int64_t right = 2 * column + 1 < image.width ? image.channels : 0;
      const int64_t pooled = (row * image.pooled_width + column) * image.channels;
      const int64_t corner = 2 * (row * image.width + column) * image.channels;
      for_each_vector(image.channels, [&](int64_t channel, auto part) GRADWEAVE_INLINE {
        visit(pooled + channel, corner + channel, right, down, part);
      });
    }
  }
}

template <bool keeps_winners>
void max_pool2x2(const Pool2x2Shape& image, const float* x, float* y, uint8_t* winners) {
  for_each_window(
      image, [=](int64_t pooled, int64_t corner, int64_t right, int64_t down, auto part) GRADWEAVE_INLINE {
        const Vector a = part.get(x + corner);
        const Vector b = part.get(x + corner + right);
        const Vector c = part.get(x + corner + down);
        const Vector d = part.get(x + corner + down + right);
        const Vector upper = b > a ? b : a;
        const Vector lower = d > c ? d : c;
        const Vector best = lower > upper ? lower : upper;
        // The comparisons keep a NaN only where it comes first. A mask of all ones is a NaN too.
        const Mask is_nan = (b != b) | (c != c) | (d != d);  // NOLINT(misc-redundant-expression)
        part.put(y + pooled, reinterpret_cast<Vector>(reinterpret_cast<Mask>(best) | is_nan));
        if constexpr (keeps_winners) {
          const Bytes places = narrowed(lower > upper ? 2 - (d > c) : -(b > a));
          __builtin_memcpy(winners + pooled, &places, part.count);
        }
      });
}

void unpool2x2(const Pool2x2Shape& image, const float* dy, const uint8_t* winners, float* dx) {
  if (2 * image.pooled_height < image.height || 2 * image.pooled_width < image.width) {
    set_zero(dx, image.height * image.width * image.channels);
  }
  for_each_window(
      image, [=](int64_t pooled, int64_t corner, int64_t right, int64_t down, auto part) GRADWEAVE_INLINE {
        Bytes places{};
        __builtin_memcpy(&places, winners + pooled, part.count);
        const Mask winner = widened(places);
        const Vector gradient = part.get(dy + pooled);
        // Backwards, so that a corner which is not there is overwritten by the one that stood in for it.
        part.put(dx + corner + down + right, winner == 3 ? gradient : Vector{});
        part.put(dx + corner + down, winner == 2 ? gradient : Vector{});
        part.put(dx + corner + right, winner == 1 ? gradient : Vector{});
        part.put(dx + corner, winner == 0 ? gradient : Vector{});
      });
}

}  // namespace

void add_pool2x2(Table& table) {
  table.tuned.max_pool2x2 = [](const Pool2x2Shape& image, const float* x, float* y, uint8_t* winners) {
    (winners ? max_pool2x2<true> : max_pool2x2<false>)(image, x, y, winners);
  };
  table.tuned.unpool2x2 = unpool2x2;
}

}  // namespace gradweave::kernels::GRADWEAVE_VARIANT
