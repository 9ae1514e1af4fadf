// Between bytes and vectors of reals.
#pragma once

#include "vector.h"

namespace gradweave::kernels::GRADWEAVE_VARIANT {

/// The first `part.count` bytes, one in each lane, without a sign.
template <class Part>
GRADWEAVE_INLINE inline Mask load_bytes(const uint8_t* from, Part part) {
#if defined(__AVX512F__) && GRADWEAVE_LANES == 16
  return reinterpret_cast<Mask>(_mm512_cvtepu8_epi32(_mm_maskz_loadu_epi8((1U << part.count) - 1, from)));
#else
  using Bytes = uint8_t __attribute__((vector_size(lanes)));
  Bytes bytes{};
  __builtin_memcpy(&bytes, from, part.count);
#if defined(__AVX2__) && GRADWEAVE_LANES == 8
  return reinterpret_cast<Mask>(_mm256_cvtepu8_epi32(_mm_cvtsi64_si128(load<int64_t>(&bytes))));
#else
  return __builtin_convertvector(bytes, Mask);
#endif
#endif
}

/// The lowest byte of each lane.
template <class Part>
GRADWEAVE_INLINE inline void store_bytes(uint8_t* to, Mask values, Part part) {
#if defined(__AVX512F__) && GRADWEAVE_LANES == 16
  _mm_mask_storeu_epi8(to, (1U << part.count) - 1, _mm512_cvtepi32_epi8(reinterpret_cast<__m512i>(values)));
#elif defined(__AVX2__) && GRADWEAVE_LANES == 8
  const __m256i quads = _mm256_shuffle_epi8(reinterpret_cast<__m256i>(values), _mm256_set1_epi32(0x0C080400));
  const __m128i bytes = _mm_unpacklo_epi32(_mm256_castsi256_si128(quads), _mm256_extracti128_si256(quads, 1));
  __builtin_memcpy(to, &bytes, part.count);
#else
  using Bytes = uint8_t __attribute__((vector_size(lanes)));
  const auto bytes = __builtin_convertvector(values, Bytes);
  __builtin_memcpy(to, &bytes, part.count);
#endif
}

GRADWEAVE_INLINE inline Vector as_reals(Mask integers) { return __builtin_convertvector(integers, Vector); }

/// Lets a NaN through.
GRADWEAVE_INLINE inline Vector clamped(Vector x, Vector low, Vector high) {
  const Vector raised = x < low ? low : x;
  return raised > high ? high : raised;
}

/// The lowest bits of the nearest integers. The sum has no bits for a fraction.
GRADWEAVE_INLINE inline Mask nearest(Vector small) { return reinterpret_cast<Mask>(small + 0x1.8p23F); }

/// Signed bytes are read with their top bit flipped, which adds this much.
GRADWEAVE_INLINE inline int32_t shift_for(bool is_signed) { return is_signed ? 128 : 0; }

/// Applies a Rescaling. A local one lives in registers.
template <bool has_addend, bool gives_bytes>
class Rescaler {
 public:
  GRADWEAVE_INLINE explicit Rescaler(const Rescaling& rescaling)
      : r_(rescaling), shift_(shift_for(r_.addend_type == DType::int8)) {}

  /// For the vector of columns that begins here.
  template <class Part>
  GRADWEAVE_INLINE void move_to(int64_t column, Part part) {
    scale_ = (r_.scales ? part.get(r_.scales + column) : Vector{} + 1) * r_.factor;
    bias_ = (r_.bias ? part.get(r_.bias + column) : Vector{}) * r_.factor +
            (r_.offset - static_cast<float>(shift_) * r_.addend_factor);
  }

  template <class Part>
  GRADWEAVE_INLINE void put(int64_t place, Vector sums, Part part) const {
    Vector value = sums * scale_ + bias_;
    if constexpr (has_addend) {
      value += r_.addend_factor *
               (r_.addend_type == DType::float32
                    ? part.get(static_cast<const float*>(r_.addend) + place)
                    : as_reals(load_bytes(static_cast<const uint8_t*>(r_.addend) + place, part) ^ shift_));
    }
    value = clamped(value, Vector{} + r_.low, Vector{} + r_.high);
    if constexpr (gives_bytes) {
      store_bytes(static_cast<uint8_t*>(r_.result) + place, nearest(value) + r_.zero, part);
    } else {
      part.put(static_cast<float*>(r_.result) + place, value);
    }
  }

 private:
  const Rescaling r_;
  int32_t shift_;
  Vector scale_{};
  Vector bias_{};
};

/// Calls `visit` with the Rescaler that fits.
template <class Visit>
GRADWEAVE_INLINE inline void with_rescaler(const Rescaling& r, Visit visit) {
  if (r.type == DType::float32)
    return r.addend ? visit(Rescaler<true, false>(r)) : visit(Rescaler<false, false>(r));
  r.addend ? visit(Rescaler<true, true>(r)) : visit(Rescaler<false, true>(r));
}

}  // namespace gradweave::kernels::GRADWEAVE_VARIANT
