// The one tuned product, behind dense layers, direct convolution and Winograd's.
//
// A tile is 6 rows by 2 vectors: twelve sums in registers, two loads of b and six broadcasts of a for twelve
// multiply-adds. a is read where it lies, through strides or a table of offsets, so it may be transposed or
// be the patches of an image. A strip of six rows stays in the first-level cache while it meets each panel of
// a block of b, and that block stays in the second-level cache while all strips pass.
#include "vector.h"

namespace gradweave::kernels::GRADWEAVE_VARIANT {
namespace {

constexpr int tile_rows = 6;
constexpr int64_t block_columns = 256;
constexpr int64_t block_elements = 64 * 1024;
constexpr int64_t deepest_block = 1024;

GRADWEAVE_INLINE inline int64_t offset_of(const Spacing& spacing, int64_t index) {
  return spacing.offsets ? spacing.offsets[index] : index * spacing.stride;
}

Spacing from_index(const Spacing& spacing, int64_t index) {
  return {spacing.stride, spacing.offsets ? spacing.offsets + index : nullptr};
}

struct NoLanes {
  Vector get(const float* /*from*/) const { return Vector{}; }
  void put(float* /*to*/, Vector /*value*/) const {}
};

/// One tile. `low` and `high` load and store its two vectors of columns.
template <int rows, bool listed, class Low, class High>
GRADWEAVE_INLINE inline void multiply_tile(const PanelProduct& p, const float* const (&a)[rows],
                                           const float* b, int64_t row, int64_t column, Low low, High high) {
  Vector sums[rows][2];
  const bool overlaps = p.c_rows.offsets != nullptr;
  if (p.resumes && !overlaps) {
    GRADWEAVE_UNROLL for (int r = 0; r < rows; ++r) {
      const float* c = p.c + (row + r) * p.c_rows.stride + column;
      sums[r][0] = low.get(c);
      sums[r][1] = high.get(c + lanes);
    }
  } else {
    const float* bias = p.epilogue.bias;
    const Vector first = bias ? low.get(bias + column) : Vector{};
    const Vector second = bias ? high.get(bias + column + lanes) : Vector{};
    GRADWEAVE_UNROLL for (int r = 0; r < rows; ++r) {
      sums[r][0] = first;
      sums[r][1] = second;
    }
  }

  const int64_t* offsets = p.a_depth.offsets;
  const int64_t a_stride = p.a_depth.stride;
  const int64_t b_stride = p.b.row_stride;
  for (int64_t left = p.depth, place = 0; left > 0; --left, b += b_stride) {
    if constexpr (listed) place = *offsets++;
    const Vector first = load(b);
    const Vector second = std::is_same_v<High, NoLanes> ? Vector{} : load(b + lanes);
    GRADWEAVE_UNROLL for (int r = 0; r < rows; ++r) {
      const float factor = a[r][place];
      sums[r][0] += factor * first;
      sums[r][1] += factor * second;
    }
    if constexpr (!listed) place += a_stride;
  }

  if (overlaps) {
    GRADWEAVE_UNROLL for (int r = 0; r < rows; ++r) {
      float* c = p.c + p.c_rows.offsets[row + r] + column;
      low.put(c, low.get(c) + sums[r][0]);
      high.put(c + lanes, high.get(c + lanes) + sums[r][1]);
    }
    return;
  }
  if (p.epilogue.relu) {
    GRADWEAVE_UNROLL for (int r = 0; r < rows; ++r) {
      sums[r][0] = rectified(sums[r][0]);
      sums[r][1] = rectified(sums[r][1]);
    }
  }
  const int64_t c_stride = p.c_rows.stride;
  float* c = p.c + row * c_stride + column;
  GRADWEAVE_UNROLL for (int r = 0; r < rows; ++r) {
    low.put(c + r * c_stride, sums[r][0]);
    high.put(c + r * c_stride + lanes, sums[r][1]);
  }
}

/// `count` strips of this many rows, from `row` onwards.
template <int rows, bool listed>
void multiply_strips(const PanelProduct& given, int64_t row, int64_t count) {
  // A copy, which stores to c cannot change.
  const PanelProduct p = given;
  for (; count > 0; --count, row += rows) {
    const float* a[rows];
    GRADWEAVE_UNROLL for (int r = 0; r < rows; ++r) a[r] = p.a + offset_of(p.a_rows, row + r);
    const float* b = p.b.data;
    int64_t column = 0;
    for (; column + panel <= p.columns; column += panel, b += p.b.panel_stride) {
      multiply_tile<rows, listed>(p, a, b, row, column, AllLanes(), AllLanes());
    }
    const auto rest = static_cast<int>(p.columns - column);
    if (rest > lanes) {
      multiply_tile<rows, listed>(p, a, b, row, column, AllLanes(), FirstLanes{rest - lanes});
    } else if (rest > 0) {
      multiply_tile<rows, listed>(p, a, b, row, column, FirstLanes{rest}, NoLanes());
    }
  }
}

/// A remainder is spread over several strips, since a tile of few rows waits for its own sums.
template <bool listed>
void multiply_block(const PanelProduct& p) {
  using Strips = void (*)(const PanelProduct&, int64_t, int64_t);
  static constexpr Strips by_rows[] = {multiply_strips<1, listed>, multiply_strips<2, listed>,
                                       multiply_strips<3, listed>, multiply_strips<4, listed>,
                                       multiply_strips<5, listed>, multiply_strips<6, listed>};
  const int64_t strips = (p.rows + tile_rows - 1) / tile_rows;
  const int64_t tall = (p.rows + strips - 1) / strips;
  const int64_t short_strips = strips * tall - p.rows;
  by_rows[tall - 1](p, 0, strips - short_strips);
  if (short_strips > 0) by_rows[tall - 2](p, (strips - short_strips) * tall, short_strips);
}

void multiply(const PanelProduct& whole) {
  if (whole.rows == 0) return;
  const auto multiply_one = whole.a_depth.offsets ? multiply_block<true> : multiply_block<false>;
  if (whole.columns <= block_columns && whole.depth <= block_elements / block_columns)
    return multiply_one(whole);

  for (int64_t column = 0; column < whole.columns; column += block_columns) {
    const int64_t columns = smaller(block_columns, whole.columns - column);
    const int64_t deepest = smaller(deepest_block, block_elements / columns);
    const int64_t blocks = larger<int64_t>((whole.depth + deepest - 1) / deepest, 1);
    for (int64_t block = 0; block < blocks; ++block) {
      const int64_t first = whole.depth * block / blocks;
      PanelProduct part = whole;
      part.a += whole.a_depth.offsets ? 0 : first * whole.a_depth.stride;
      part.a_depth = from_index(whole.a_depth, first);
      part.b.data += column / panel * whole.b.panel_stride + first * whole.b.row_stride;
      part.c += column;
      part.columns = columns;
      part.depth = whole.depth * (block + 1) / blocks - first;
      part.resumes |= block > 0;
      part.epilogue = {whole.epilogue.bias ? whole.epilogue.bias + column : nullptr,
                       whole.epilogue.relu && block + 1 == blocks};
      multiply_one(part);
    }
  }
}

}  // namespace

void add_panel_product(Table& table) { table.tuned.multiply = multiply; }

}  // namespace gradweave::kernels::GRADWEAVE_VARIANT
