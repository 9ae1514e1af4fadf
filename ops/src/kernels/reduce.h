// Reducing one row, in an order that its length alone decides.
#pragma once

#include <limits>

#include "variant.h"

namespace gradweave::kernels::GRADWEAVE_VARIANT {

template <class T>
struct Sum {
  static constexpr T neutral = 0;
  static T combine(T a, T b) { return a + b; }
};

template <class T>
struct Prod {
  static constexpr T neutral = 1;
  static T combine(T a, T b) { return a * b; }
};

template <class T>
struct Max {
  using Limits = std::numeric_limits<T>;
  static constexpr T neutral = Limits::has_infinity ? -Limits::infinity() : Limits::lowest();
  static T combine(T a, T b) { return strict_max(a, b); }
};

template <class T>
struct Min {
  using Limits = std::numeric_limits<T>;
  static constexpr T neutral = Limits::has_infinity ? Limits::infinity() : Limits::max();
  static T combine(T a, T b) { return strict_min(a, b); }
};

template <class Rule, int count, class T>
void combine(const T* a, const T* b, T* result) {
#pragma omp simd
  for (int index = 0; index < count; ++index) result[index] = Rule::combine(a[index], b[index]);
}

/// Keeps 16 partial results, which the compiler holds in vectors, and folds them in halves.
template <class Rule, class T>
T reduce_row(const T* row, int64_t length) {
  constexpr int ways = 16;
  T result = Rule::neutral;
  int64_t done = 0;
  if (length >= ways) {
    T partial[ways];
    for (int way = 0; way < ways; ++way) partial[way] = row[way];
    // In a long row four vectors meet each other first, so that less waits for the partial results.
    for (done = ways; length > 256 && done + 4 * ways <= length; done += 4 * ways) {
      T pairs[2 * ways];
      combine<Rule, 2 * ways>(row + done, row + done + 2 * ways, pairs);
      combine<Rule, ways>(pairs, pairs + ways, pairs);
      combine<Rule, ways>(partial, pairs, partial);
    }
    for (; done + ways <= length; done += ways) combine<Rule, ways>(partial, row + done, partial);
#pragma GCC unroll 4
    for (int half = ways / 2; half > 0; half /= 2) {
      for (int way = 0; way < half; ++way) partial[way] = Rule::combine(partial[way], partial[way + half]);
    }
    result = partial[0];
  }
  for (; done < length; ++done) result = Rule::combine(result, row[done]);
  return result;
}

}  // namespace gradweave::kernels::GRADWEAVE_VARIANT
