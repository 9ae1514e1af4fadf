// Lays a matrix out in panels of words, each of which holds a group of narrow terms.
#pragma once

#include <utility>

#include "vector.h"

namespace gradweave::kernels::GRADWEAVE_VARIANT {

template <int half, int... lane>
GRADWEAVE_INLINE inline Vector zipped(Vector a, Vector b, std::integer_sequence<int, lane...>) {
  return __builtin_shufflevector(a, b, (half * lanes / 2 + lane / 2 + lane % 2 * lanes)...);
}

GRADWEAVE_INLINE inline void transpose(Vector (&square)[lanes]) {
  constexpr auto all = std::make_integer_sequence<int, lanes>();
  GRADWEAVE_UNROLL for (int round = 0; round < __builtin_ctz(lanes); ++round) {
    Vector next[lanes];
    GRADWEAVE_UNROLL for (int row = 0; row < lanes / 2; ++row) {
      next[2 * row] = zipped<0>(square[row], square[row + lanes / 2], all);
      next[2 * row + 1] = zipped<1>(square[row], square[row + lanes / 2], all);
    }
    GRADWEAVE_UNROLL for (int row = 0; row < lanes; ++row) square[row] = next[row];
  }
}

/// Zeros stand for all but the first `count` floats, which may be none.
GRADWEAVE_INLINE inline Vector load_some(const float* from, int64_t count) {
  return count >= lanes ? load(from) : count > 0 ? FirstLanes{static_cast<int>(count)}.get(from) : Vector{};
}

/// `Narrow::words(terms)` joins `Narrow::group` vectors, lane by lane.
template <class Narrow>
void pack_narrow(Matrix<float> b, int64_t depth, int64_t columns, float* panels) {
  constexpr int group = Narrow::group;
  const int64_t words = (depth + group - 1) / group, width = (columns + panel - 1) / panel * panel;
  const auto place = [&](int64_t word, int64_t column) {
    return panels + (column & -panel) * words + word * panel + (column & lanes);
  };
  if (b.transposed) {
    for (int64_t column = 0; column < width; column += lanes) {
      for (int64_t term = 0; term < depth; term += lanes) {
        Vector square[lanes];
        const float* from = b.data + column * b.stride + term;
        GRADWEAVE_UNROLL for (int row = 0; row < lanes; ++row, from = opaque(from + b.stride)) square[row] =
            load_some(from, column + row < columns ? depth - term : 0);
        transpose(square);
        GRADWEAVE_UNROLL for (int row = 0; row < lanes; row += group) {
          if (term + row < depth)
            store(place(term / group + row / group, column), Narrow::words(square + row));
        }
      }
    }
    return;
  }
  // A few rows at a time, so that each panel gets whole runs.
  constexpr int64_t band = 4;
  for (int64_t first = 0; first < words; first += band) {
    for (int64_t column = 0; column < width; column += lanes) {
      for (int64_t word = first; word < smaller(first + band, words); ++word) {
        Vector terms[group];
        GRADWEAVE_UNROLL for (int index = 0; index < group; ++index) {
          const int64_t term = word * group + index;
          terms[index] = load_some(b.data + term * b.stride + column, term < depth ? columns - column : 0);
        }
        store(place(word, column), Narrow::words(terms));
      }
    }
  }
}

}  // namespace gradweave::kernels::GRADWEAVE_VARIANT
