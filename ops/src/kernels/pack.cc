// Lays a matrix out in panels. It is read along its stored rows; a transposed one goes in squares of 4x4.
#include "vector.h"

namespace gradweave::kernels::GRADWEAVE_VARIANT {
namespace {

/// Eight rows at a time, so that each panel gets whole runs and the stores do not fight for one cache set.
void pack_rows(Matrix<float> b, int64_t depth, int64_t columns, float* panels) {
  constexpr int64_t band = 8;
  for (int64_t first = 0; first < depth; first += band) {
    const int64_t end = smaller(first + band, depth);
    for (int64_t column = 0; column < columns; column += panel) {
      const auto width = static_cast<int>(smaller<int64_t>(panel, columns - column));
      for (int64_t row = first; row < end; ++row) {
        const float* from = b.data + row * b.stride + column;
        float* to = panels + column * depth + row * panel;
        store(to, width >= lanes ? load(from) : FirstLanes{width}.get(from));
        store(to + lanes, width == panel  ? load(from + lanes)
                          : width > lanes ? FirstLanes{width - lanes}.get(from + lanes)
                                          : Vector{});
      }
    }
  }
}

GRADWEAVE_INLINE inline void transpose_square(const float* from, int64_t stride, float* to) {
  using Quad = float __attribute__((vector_size(16)));
  const auto a = load<Quad>(from);
  const auto b = load<Quad>(from + stride);
  const auto c = load<Quad>(from + 2 * stride);
  const auto d = load<Quad>(from + 3 * stride);
  const Quad ab_low = __builtin_shufflevector(a, b, 0, 4, 1, 5);
  const Quad ab_high = __builtin_shufflevector(a, b, 2, 6, 3, 7);
  const Quad cd_low = __builtin_shufflevector(c, d, 0, 4, 1, 5);
  const Quad cd_high = __builtin_shufflevector(c, d, 2, 6, 3, 7);
  store(to, __builtin_shufflevector(ab_low, cd_low, 0, 1, 4, 5));
  store(to + panel, __builtin_shufflevector(ab_low, cd_low, 2, 3, 6, 7));
  store(to + 2 * panel, __builtin_shufflevector(ab_high, cd_high, 0, 1, 4, 5));
  store(to + 3 * panel, __builtin_shufflevector(ab_high, cd_high, 2, 3, 6, 7));
}

void pack_columns(Matrix<float> b, int64_t depth, int64_t columns, float* panels) {
  for (int64_t first = 0; first < columns; first += panel) {
    const int64_t width = smaller<int64_t>(panel, columns - first);
    const float* from = b.data + first * b.stride;
    float* to = panels + first * depth;
    if (width < panel) set_zero(to, depth * panel);
    for (int64_t column = 0; column < width; column += 4) {
      int64_t row = 0;
      for (; column + 4 <= width && row + 4 <= depth; row += 4) {
        transpose_square(from + column * b.stride + row, b.stride, to + row * panel + column);
      }
      for (; row < depth; ++row) {
        for (int64_t single = column; single < smaller(column + 4, width); ++single) {
          to[row * panel + single] = from[single * b.stride + row];
        }
      }
    }
  }
}

}  // namespace

void add_packing(Table& table) {
  table.tuned.panel = panel;
  table.tuned.float32.group = 1;
  table.tuned.float32.pack = [](Matrix<float> b, int64_t depth, int64_t columns, float* panels) {
    (b.transposed ? pack_columns : pack_rows)(b, depth, columns, panels);
  };
}

}  // namespace gradweave::kernels::GRADWEAVE_VARIANT
