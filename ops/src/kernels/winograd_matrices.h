// The one-dimensional transforms of Winograd's F(4, r), worked out at compile time (Lavin and Gray, 2016).
//
// Four outputs of a filter of r taps take n = r + 3 products: y = A' ((G w) * (B x)). Each row of A, G and B
// belongs to a point: 0, then pairs of a number and its negative, and last infinity. With M(z) the
// product of (z - p) over the finite points, the rows for p are
//   A: the powers of p;   G: the same over M'(p);   B: the coefficients of M(z) / (z - p).
// The row for -p is that for p with the odd columns negated, so a pair shares its even and odd sums.
#pragma once

#include "vector.h"

namespace gradweave::kernels::GRADWEAVE_VARIANT {

template <int points, int width>
struct Transform {
  float at[points][width] = {};
};

/// For 3 taps, +-1 and +-2 would save a few multiplications, but round several times as much.
template <int points>
constexpr double point(int index) {
  constexpr double for_3_taps[] = {0, 0.625, -0.625, 1.5, -1.5};
  constexpr double for_5_taps[] = {0, 1, -1, 2, -2, 0.5, -0.5};
  return points == 6 ? for_3_taps[index] : for_5_taps[index];
}

template <int points, int width>
constexpr Transform<points, width> powers(bool over_slope) {
  Transform<points, width> rows;
  for (int row = 0; row < points - 1; ++row) {
    double entry = 1;
    for (int other = 0; over_slope && other < points - 1; ++other) {
      if (other != row) entry /= point<points>(row) - point<points>(other);
    }
    for (int column = 0; column < width; ++column, entry *= point<points>(row))
      rows.at[row][column] = static_cast<float>(entry);
  }
  rows.at[points - 1][width - 1] = 1;
  return rows;
}

template <int points>
constexpr Transform<points, points> polynomials() {
  Transform<points, points> rows;
  for (int row = 0; row < points; ++row) {
    float(&product)[points] = rows.at[row];
    product[0] = 1;
    for (int other = 0; other < points - 1; ++other) {
      for (int power = points - 1; other != row && power >= 0; --power) {
        product[power] =
            static_cast<float>((power > 0 ? product[power - 1] : 0) - point<points>(other) * product[power]);
      }
    }
  }
  return rows;
}

template <int points>
struct Transforms {
  static constexpr auto input = polynomials<points>();
  static constexpr auto filter = powers<points, points - 3>(true);
  static constexpr auto output = powers<points, tile_side>(false);
};

/// Adding to minus zero changes nothing, so the compiler drops that addition, as it does the zero terms.
GRADWEAVE_INLINE inline Vector empty_sum() { return -Vector{}; }
GRADWEAVE_INLINE inline void add_term(Vector& sum, float factor, Vector x) {
  if (factor != 0) sum += factor * x;
}

/// out = m in. Higher columns go first, since their factors tend to be 1.
template <int points, int width>
GRADWEAVE_INLINE inline void to_points(const Transform<points, width>& m, const Vector (&in)[width],
                                       Vector (&out)[points]) {
  GRADWEAVE_UNROLL for (int row = 0; row < points; ++row) {
    const bool is_pair = row != 0 && row != points - 1;
    if (is_pair && row % 2 == 0) continue;
    Vector even = empty_sum();
    Vector odd = empty_sum();
    GRADWEAVE_UNROLL for (int step = 0; step < width; ++step) {
      const int column = m.at[row][0] == 1 ? step : width - 1 - step;
      add_term(is_pair && column % 2 == 1 ? odd : even, m.at[row][column], in[column]);
    }
    out[row] = even + odd;
    if (is_pair) out[row + 1] = even - odd;
  }
}

/// out = m' in.
template <int points, int width>
GRADWEAVE_INLINE inline void from_points(const Transform<points, width>& m, const Vector (&in)[points],
                                         Vector (&out)[width]) {
  GRADWEAVE_UNROLL for (int column = 0; column < width; ++column) {
    Vector sum = empty_sum();
    GRADWEAVE_UNROLL for (int row = 1; row < points - 1; row += 2) {
      add_term(sum, m.at[row][column], column % 2 == 0 ? in[row] + in[row + 1] : in[row] - in[row + 1]);
    }
    add_term(sum, m.at[0][column], in[0]);
    add_term(sum, m.at[points - 1][column], in[points - 1]);
    out[column] = sum;
  }
}

}  // namespace gradweave::kernels::GRADWEAVE_VARIANT
