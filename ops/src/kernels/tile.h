// The innermost loop of the tuned product: a tile of sums, held in registers.
#pragma once

#include "prefetcher.h"

namespace gradweave::kernels::GRADWEAVE_VARIANT {

/// How a tile walks the depth: by strides, by a's listed offsets, or through the chosen terms alone.
enum class Walk { strided, listed, chosen };

/// Where one term's factors lie in a and in b.
struct Term {
  int64_t a;
  int64_t b;
};

template <int rows>
struct Strip {
  int64_t first_row;
  const float* a[rows];
  int64_t depth;
  const Term* chosen;
};

/// `b` is at the tile's first panel. Of its last vector of columns, only the lanes `last` exist.
template <Walk walk, int vectors, int rows, class Last>
GRADWEAVE_INLINE inline void multiply_tile(const PanelProduct& p, const Strip<rows>& strip, const float* b,
                                           int64_t column, Last last, Prefetcher& prefetcher) {
  const auto get = [&](const float* row, int v) GRADWEAVE_INLINE {
    return v + 1 < vectors ? load(row + v * lanes) : last.get(row + v * lanes);
  };
  const auto put = [&](float* row, int v, Vector value) GRADWEAVE_INLINE {
    v + 1 < vectors ? store(row + v * lanes, value) : last.put(row + v * lanes, value);
  };
  Vector sums[rows][vectors];
  const auto for_each_sum = [&](auto visit) GRADWEAVE_INLINE {
    GRADWEAVE_UNROLL for (int r = 0; r < rows; ++r) {
      GRADWEAVE_UNROLL for (int v = 0; v < vectors; ++v) visit(sums[r][v], r, v);
    }
  };
  const auto with_rows_of_c = [&](auto visit) GRADWEAVE_INLINE {
    const int64_t stride = p.c_rows.stride;
    float* c = p.c + strip.first_row * stride + column;
    for_each_sum([&](Vector& sum, int r, int v) GRADWEAVE_INLINE {
      if (r > 0 && v == 0) c = opaque(c + stride);
      visit(sum, c, v);
    });
  };

  if (p.resumes) {
    with_rows_of_c([&](Vector& sum, const float* c, int v) GRADWEAVE_INLINE { sum = get(c, v); });
  } else if (p.epilogue.bias && !p.adds) {
    for_each_sum([&](Vector& sum, int, int v) GRADWEAVE_INLINE { sum = get(p.epilogue.bias + column, v); });
  } else {
    for_each_sum([&](Vector& sum, int, int) GRADWEAVE_INLINE { sum = Vector{}; });
  }

  if (p.epilogue.addend && !p.resumes && !p.adds) {
    const int64_t stride = p.epilogue.addend_stride;
    const float* addend = p.epilogue.addend + strip.first_row * stride + column;
    for_each_sum([&](Vector& sum, int r, int v) GRADWEAVE_INLINE {
      if (r > 0 && v == 0) addend = opaque(addend + stride);
      sum += get(addend, v);
      __builtin_prefetch(addend + rows * stride + v * lanes, 0, 2);
    });
  }

  // Stores that miss the cache would wait for one another.
  if (p.looks_ahead && !p.resumes)
    with_rows_of_c([&](Vector&, const float* c, int v)
                       GRADWEAVE_INLINE { __builtin_prefetch(c + v * lanes, 1); });

  const int64_t* offsets = p.a_depth.offsets;
  const Term* chosen = strip.chosen;
  const Term strides{p.a_depth.stride, p.b.row_stride};
  const float* panels[(vectors + 1) / 2];
  GRADWEAVE_UNROLL for (int v = 0; v < vectors; v += 2) panels[v / 2] = b + v / 2 * p.b.panel_stride;
  Term term{0, 0};
  const auto add_term = [&]() GRADWEAVE_INLINE {
    if constexpr (walk == Walk::listed) term.a = *offsets++;
    if constexpr (walk == Walk::chosen) term = *chosen++;
    const auto factor = [&](int v) GRADWEAVE_INLINE { return load(panels[v / 2] + term.b + v % 2 * lanes); };
    Vector factors[vectors];
    GRADWEAVE_UNROLL for (int v = 0; v < vectors && rows > 1; ++v) factors[v] = factor(v);
    for_each_sum([&](Vector& sum, int r, int v) GRADWEAVE_INLINE {
      sum = plus_product(sum, strip.a[r][term.a], rows > 1 ? factors[v] : factor(v));
    });
    if constexpr (walk == Walk::strided) term.a = opaque(term.a + strides.a);
    term.b += strides.b;
  };
  for (int64_t pairs = strip.depth / 2; pairs > 0;) {
    auto [line, count, step] = prefetcher.take(pairs);
    pairs -= count;
    do {
      __builtin_prefetch(line, 0, 2);
      line += step;
      add_term();
      add_term();
    } while (--count > 0);
  }
  if (strip.depth % 2 == 1) add_term();

  if (walk == Walk::strided && p.c_rows.offsets) {
    return for_each_sum([&](Vector& sum, int r, int v) GRADWEAVE_INLINE {
      float* c = p.c + p.c_rows.offsets[strip.first_row + r] + column;
      put(c, v, get(c, v) + sum);
    });
  }
  if (p.adds) with_rows_of_c([&](Vector& sum, const float* c, int v) GRADWEAVE_INLINE { sum += get(c, v); });
  // A zero term can change the sign of a zero sum. This makes the bits the same with and without it.
  if (p.skips_zeros) for_each_sum([](Vector& sum, int, int) GRADWEAVE_INLINE { sum += 0.0F; });
  if (p.epilogue.relu) {
    const Vector ceiling = Vector{} + p.epilogue.ceiling;
    for_each_sum([&](Vector& sum, int, int) GRADWEAVE_INLINE { sum = rectified(sum, ceiling); });
  }
  with_rows_of_c([&](Vector& sum, float* c, int v) GRADWEAVE_INLINE { put(c, v, sum); });
  if (!p.squares) return;
  Vector squares[vectors] = {load(p.squares)};
  for_each_sum([&](Vector& sum, int, int v) GRADWEAVE_INLINE { squares[v] += sum * sum; });
  GRADWEAVE_UNROLL for (int v = 1; v < vectors; ++v) squares[0] += squares[v];
  store(p.squares, squares[0]);
}

}  // namespace gradweave::kernels::GRADWEAVE_VARIANT
