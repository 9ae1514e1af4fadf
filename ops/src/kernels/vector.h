// The compiler's generic vectors, at this instruction set's width.
#pragma once

#if defined(__AVX2__)
#include <immintrin.h>
#endif

#include "variant.h"

#ifdef GRADWEAVE_SANITIZED
// With a sanitizer's checks in every copy, the kernels would take many minutes to compile.
#define GRADWEAVE_INLINE
#else
#define GRADWEAVE_INLINE __attribute__((always_inline))
#endif

// The tests' emulation of wide vectors has no registers to keep them in.
#if defined(GRADWEAVE_SANITIZED) || (GRADWEAVE_LANES == 16 && !defined(__AVX512F__))
#define GRADWEAVE_UNROLL _Pragma("GCC unroll 1")
#else
// Without it, GCC at -O2 keeps small arrays of vectors in memory.
#define GRADWEAVE_UNROLL _Pragma("GCC unroll 16")
#endif

namespace gradweave::kernels::GRADWEAVE_VARIANT {

inline constexpr int lanes = GRADWEAVE_LANES;
inline constexpr int panel = 2 * lanes;
#if GRADWEAVE_LANES == 16 || defined(__aarch64__)
inline constexpr int registers = 32;
#else
inline constexpr int registers = 16;
#endif

using Vector = float __attribute__((vector_size(4 * lanes)));
using Mask = int32_t __attribute__((vector_size(4 * lanes)));

template <class V = Vector>
GRADWEAVE_INLINE inline V load(const void* from) {
  V value;
  __builtin_memcpy(&value, from, sizeof value);
  return value;
}

template <class V>
GRADWEAVE_INLINE inline void store(void* to, V value) {
  __builtin_memcpy(to, &value, sizeof value);
}

/// With 16 registers, a tile's sums must each stay in their own. Left to itself, GCC moves them about and
/// spills one, which halves the speed.
GRADWEAVE_INLINE inline Vector plus_product(Vector sum, float a, Vector b) {
#if defined(__FMA__) && GRADWEAVE_LANES == 8
  asm("vfmadd231ps %2, %1, %0" : "+x"(sum) : "x"(_mm256_set1_ps(a)), "x"(b));
#else
  sum += a * b;
#endif
  return sum;
}

/// Hides where a value came from. The compiler would otherwise keep dozens of addresses on the stack.
template <class T>
GRADWEAVE_INLINE inline T opaque(T value) {
  asm volatile("" : "+r"(value));
  return value;
}

/// Lets a NaN through.
GRADWEAVE_INLINE inline Vector rectified(Vector x, Vector ceiling) {
  const Vector positive = x < Vector{} ? Vector{} : x;
  return positive > ceiling ? ceiling : positive;
}

/// Loads and stores of a whole vector, and of the first `count` lanes. Loops are written once for both.
struct AllLanes {
  static constexpr int count = lanes;
  GRADWEAVE_INLINE Vector get(const float* from) const { return load(from); }
  GRADWEAVE_INLINE void put(float* to, Vector value) const { store(to, value); }
};

struct FirstLanes {
  int count;
#if defined(__AVX512F__) && GRADWEAVE_LANES == 16
  GRADWEAVE_INLINE Vector get(const float* from) const {
    return _mm512_maskz_loadu_ps((1U << count) - 1, from);
  }
  GRADWEAVE_INLINE void put(float* to, Vector value) const {
    _mm512_mask_storeu_ps(to, (1U << count) - 1, value);
  }
#elif defined(__AVX2__) && GRADWEAVE_LANES == 8
  GRADWEAVE_INLINE __m256i mask() const {
    return reinterpret_cast<__m256i>(Mask{0, 1, 2, 3, 4, 5, 6, 7} < count);
  }
  GRADWEAVE_INLINE Vector get(const float* from) const { return _mm256_maskload_ps(from, mask()); }
  GRADWEAVE_INLINE void put(float* to, Vector value) const { _mm256_maskstore_ps(to, mask(), value); }
#else
  Vector get(const float* from) const {
    Vector value{};
    __builtin_memcpy(&value, from, count * sizeof(float));
    return value;
  }
  void put(float* to, Vector value) const { __builtin_memcpy(to, &value, count * sizeof(float)); }
#endif
};

/// Calls `visit(first element, lanes)` for each vector of `count` elements.
template <class Visit>
GRADWEAVE_INLINE inline void for_each_vector(int64_t count, Visit visit) {
  int64_t first = 0;
  for (; first + lanes <= count; first += lanes) visit(first, AllLanes());
  if (first < count) visit(first, FirstLanes{static_cast<int>(count - first)});
}

}  // namespace gradweave::kernels::GRADWEAVE_VARIANT
