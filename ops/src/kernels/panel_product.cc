// The one tuned product, behind dense layers, direct convolution and Winograd's.
//
// A tile is 6 rows by 2 vectors, or wider with 32 registers or few rows. a is read where it lies, through
// strides or a table of offsets, so it may be transposed or be the patches of an image. A strip of six rows
// stays in the first-level cache while it meets each panel of a block of b, and that block stays in the
// second-level cache while all strips pass, which meanwhile fetch the next block. On request, a strip leaves
// out the terms in which all its rows are zero.
#include "tile.h"

namespace gradweave::kernels::GRADWEAVE_VARIANT {
namespace {

constexpr int tile_rows = 6;
constexpr int64_t block_rows = 288;
constexpr int64_t block_columns = 256;
constexpr int64_t block_elements = 64 * 1024;
constexpr int64_t deepest_block = 1024;

/// Finds the terms of a strip that are not all zero.
class Chooser {
 public:
  explicit Chooser(const PanelProduct& product) : p_(product) {}

  /// Returns false if it is better, or necessary, to take all terms.
  template <int rows>
  bool choose(Strip<rows>& strip) {
    constexpr int pause_after_dense_strip = 8;
    if (pause_ > 0) return --pause_, false;
    const int64_t count = p_.a_depth.stride == 1 ? scan_rows(strip.a) : scan_columns<rows>(strip.a[0]);
    if (count > p_.depth - p_.depth / 5) return pause_ = pause_after_dense_strip, false;
    // Zero times NaN or Inf is not zero.
    if (!has_checked_b_ && !b_is_finite()) return pause_ = p_.rows, false;
    has_checked_b_ = true;
    strip.depth = count;
    strip.chosen = terms_;
    return true;
  }

 private:
  template <int rows>
  int64_t scan_rows(const float* const (&a)[rows]) {
    int32_t bits[deepest_block + lanes];
    for_each_vector(p_.depth, [&](int64_t first, auto part) GRADWEAVE_INLINE {
      Mask any{};
      GRADWEAVE_UNROLL for (int r = 0; r < rows; ++r) any |= reinterpret_cast<Mask>(part.get(a[r] + first));
      store(bits + first, any);
    });
    return keep_if([&](int64_t index, int64_t) { return bits[index]; });
  }

  template <int rows>
  int64_t scan_columns(const float* a) {
    return keep_if([&](int64_t, int64_t place) {
      uint64_t any = rows % 2 == 1 ? load<uint32_t>(a + place + rows - 1) : 0;
      GRADWEAVE_UNROLL for (int r = 0; r + 1 < rows; r += 2) any |= load<uint64_t>(a + place + r);
      return any;
    });
  }

  /// Without a branch, which the data would make unpredictable. `bits` are those of the rows' elements.
  template <class Bits>
  GRADWEAVE_INLINE int64_t keep_if(Bits bits) {
    const Term strides{p_.a_depth.stride, p_.b.row_stride};
    Term term{0, 0};
    int64_t count = 0;
    for (int64_t index = 0, depth = p_.depth; index < depth;
         ++index, term.a += strides.a, term.b += strides.b) {
      terms_[count] = term;
      count += (static_cast<uint64_t>(bits(index, term.a)) &
                (sizeof bits(0, 0) == 4 ? 0x7FFFFFFF : 0x7FFFFFFF7FFFFFFF)) != 0;
    }
    return count;
  }

  bool b_is_finite() const {
    Mask stray{};
    for (int64_t column = 0; column < p_.columns; column += panel) {
      const float* b = p_.b.data + column / panel * p_.b.panel_stride;
      const int second = p_.columns - column > lanes ? lanes : 0;
      for (int64_t row = 0; row < p_.depth; ++row, b += p_.b.row_stride) {
        stray |= reinterpret_cast<Mask>(load(b) * 0 * load(b + second));
      }
    }
    int32_t any = 0;
    for (int lane = 0; lane < lanes; ++lane) any |= stray[lane];
    return (any & 0x7FFFFFFF) == 0;
  }

  const PanelProduct& p_;
  int64_t pause_ = 0;
  bool has_checked_b_ = false;
  Term terms_[deepest_block];
};

template <Walk walk, int rows>
GRADWEAVE_INLINE inline void multiply_strip(const PanelProduct& p, const Strip<rows>& strip,
                                            Prefetcher& prefetcher) {
  const float* b = p.b.data;
  int64_t column = 0;
  // Few rows need more columns, or each sum would wait for its last term.
  if constexpr (rows == 1 && walk == Walk::strided) {
    for (; column + 4 * panel <= p.columns; column += 4 * panel, b += 4 * p.b.panel_stride) {
      multiply_tile<walk, 8>(p, strip, b, column, AllLanes(), prefetcher);
    }
  }
  if constexpr (registers >= 32 || (rows <= 2 && walk == Walk::strided)) {
    for (; column + 2 * panel <= p.columns; column += 2 * panel, b += 2 * p.b.panel_stride) {
      multiply_tile<walk, 4>(p, strip, b, column, AllLanes(), prefetcher);
    }
  }
  for (; column + panel <= p.columns; column += panel, b += p.b.panel_stride) {
    multiply_tile<walk, 2>(p, strip, b, column, AllLanes(), prefetcher);
  }
  const auto rest = static_cast<int>(p.columns - column);
  if (rest > lanes) {
    multiply_tile<walk, 2>(p, strip, b, column, FirstLanes{rest - lanes}, prefetcher);
  } else if (rest > 0) {
    multiply_tile<walk, 1>(p, strip, b, column, FirstLanes{rest}, prefetcher);
  }
}

/// `count` strips of this many rows, from `row` onwards.
template <int rows, bool listed>
void multiply_strips(const PanelProduct& p, int64_t row, int64_t count, Prefetcher& prefetcher,
                     Chooser& chooser) {
  for (; count > 0; --count, row += rows) {
    Strip<rows> strip{row, {}, p.depth, nullptr};
    GRADWEAVE_UNROLL for (int r = 0; r < rows; ++r) {
      strip.a[r] = opaque(p.a + (p.a_rows.offsets ? p.a_rows.offsets[row + r] : (row + r) * p.a_rows.stride));
    }
    if (p.looks_ahead && !p.packs_a && row + rows < p.rows) {
      const int64_t next = row + rows;
      const bool has_rows = p.a_depth.stride == 1 && !p.a_rows.offsets;
      prefetcher.put_first({p.a + next * p.a_rows.stride, has_rows ? rows : 0, p.depth, p.a_rows.stride},
                           {p.c + next * p.c_rows.stride, rows, p.columns, p.c_rows.stride});
    }
    if constexpr (listed) {
      multiply_strip<Walk::listed>(p, strip, prefetcher);
    } else if (p.skips_zeros && chooser.choose(strip)) {
      multiply_strip<Walk::chosen>(p, strip, prefetcher);
    } else {
      multiply_strip<Walk::strided>(p, strip, prefetcher);
    }
  }
}

using Strips = void (*)(const PanelProduct&, int64_t, int64_t, Prefetcher&, Chooser&);
template <bool listed>
constexpr Strips strips_by_rows[tile_rows] = {multiply_strips<1, listed>, multiply_strips<2, listed>,
                                              multiply_strips<3, listed>, multiply_strips<4, listed>,
                                              multiply_strips<5, listed>, multiply_strips<6, listed>};

/// A remainder is spread over several strips, since a tile of few rows waits for its own sums.
void multiply_in_place(const PanelProduct& p, Prefetcher& prefetcher) {
  const Strips* by_rows = p.a_depth.offsets ? strips_by_rows<true> : strips_by_rows<false>;
  const int64_t strips = (p.rows + tile_rows - 1) / tile_rows;
  const int64_t tall = (p.rows + strips - 1) / strips;
  const int64_t short_strips = strips * tall - p.rows;
  Chooser chooser(p);
  by_rows[tall - 1](p, 0, strips - short_strips, prefetcher, chooser);
  if (short_strips > 0)
    by_rows[tall - 2](p, (strips - short_strips) * tall, short_strips, prefetcher, chooser);
}

/// The rows `first` onwards of a product.
PanelProduct some_rows(const PanelProduct& whole, int64_t first, int64_t rows) {
  PanelProduct part = whole;
  if (whole.a_rows.offsets) part.a_rows.offsets += first;
  if (!whole.a_rows.offsets) part.a += first * whole.a_rows.stride;
  if (whole.c_rows.offsets) part.c_rows.offsets += first;
  if (!whole.c_rows.offsets) part.c += first * whole.c_rows.stride;
  part.rows = rows;
  part.epilogue = whole.epilogue.at(first, 0);
  return part;
}

/// Lays a transposed a out as [strip][term][row], a group of strips at a time, while the next group is
/// fetched.
void multiply_packing_a(const PanelProduct& p) {
  constexpr int64_t group = 8 * tile_rows;
  float strips[group * deepest_packed_a];
  int64_t offsets[group];
  for (int64_t row = 0; row < group; ++row)
    offsets[row] = row / tile_rows * tile_rows * p.depth + row % tile_rows;
  Prefetcher later(p.prefetch);
  for (int64_t first = 0; first < p.rows; first += group) {
    PanelProduct part = some_rows(p, first, smaller(group, p.rows - first));
    for (int64_t term = 0; term < p.depth; ++term) {
      const float* from = part.a + term * p.a_depth.stride;
      float* to = strips + term * tile_rows;
      int64_t row = 0;
      for (; row + tile_rows <= part.rows; row += tile_rows)
        __builtin_memcpy(to + row * p.depth, from + row, tile_rows * sizeof(float));
      for (; row < part.rows; ++row) to[offsets[row]] = from[row];
    }
    if (const int64_t next = smaller(group, p.rows - first - group); next > 0) {
      later.put_first({part.a + group, p.depth, next, p.a_depth.stride},
                      {part.c + group * p.c_rows.stride, next, p.columns, p.c_rows.stride});
    }
    part.a = strips;
    part.a_rows = {0, offsets};
    part.a_depth = {tile_rows};

    multiply_in_place(part, later);
  }
}

void multiply_block(const PanelProduct& p) {
  if (p.packs_a) return multiply_packing_a(p);
  Prefetcher prefetcher(p.prefetch);
  multiply_in_place(p, prefetcher);
}

/// Takes b a block at a time: down the depth, and then on to the next columns.
void multiply_rows(const PanelProduct& whole) {
  // With a small second-level cache, few rows do better to meet whole panels in the order in which they lie.
  const bool has_few_rows = registers < 32 && whole.rows <= block_rows / 2;
  // With `adds`, the layers decide the bits. Slim blocks have the same ones however a product is shared out.
  const bool has_fixed_layers = whole.adds && whole.depth > block_elements / block_columns;
  const int64_t width = has_few_rows || has_fixed_layers ? block_elements / deepest_block : block_columns;
  const int64_t deepest = smaller(deepest_block, block_elements / smaller(width, whole.columns));
  const int64_t down = larger<int64_t>((whole.depth + deepest - 1) / deepest, 1);
  const int64_t blocks = down * ((whole.columns + width - 1) / width);
  const auto block = [&](int64_t index) {
    const int64_t column = index / down * width;
    const int64_t layer = index % down;
    const int64_t first = whole.depth * layer / down;
    PanelProduct part = whole;
    if (whole.a_depth.offsets) part.a_depth.offsets += first;
    if (!whole.a_depth.offsets) part.a += first * whole.a_depth.stride;
    part.b.data += column / panel * whole.b.panel_stride + first * whole.b.row_stride;
    part.c += column;
    part.columns = smaller(width, whole.columns - column);
    part.depth = whole.depth * (layer + 1) / down - first;
    part.resumes |= layer > 0 && !whole.adds;
    part.epilogue = whole.epilogue.at(0, column);
    part.epilogue.relu &= layer + 1 == down;
    if (layer + 1 < down) part.squares = nullptr;
    return part;
  };
  for (int64_t index = 0; index < blocks; ++index) {
    PanelProduct part = block(index);
    if (index + 1 < blocks && whole.b.row_stride == panel) {
      const PanelProduct next = block(index + 1);
      part.prefetch = {next.b.data, (next.columns + panel - 1) / panel, next.depth * panel,
                       next.b.panel_stride};
    }
    multiply_block(part);
  }
}

void multiply(const PanelProduct& whole) {
  if (whole.rows == 0 || whole.columns == 0) return;
  if (whole.columns <= block_columns && whole.depth <= deepest_block &&
      whole.depth * whole.columns <= block_elements)
    return multiply_block(whole);
  // The rows of a and c that are met again must stay in the cache too.
  const int64_t bands = (whole.rows + block_rows - 1) / block_rows;
  for (int64_t band = 0; band < bands; ++band) {
    const int64_t first = whole.rows * band / bands;
    PanelProduct part = some_rows(whole, first, whole.rows * (band + 1) / bands - first);
    if (band + 1 < bands) part.prefetch = {};
    multiply_rows(part);
  }
}

}  // namespace

void add_panel_product(Table& table) { table.tuned.float32.multiply = multiply; }

}  // namespace gradweave::kernels::GRADWEAVE_VARIANT
