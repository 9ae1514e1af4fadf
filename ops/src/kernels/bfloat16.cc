// The panel product with its operands rounded to bfloat16. The emulation for tests gives the
// vector unit's bits.
#include "narrow_product.h"

namespace gradweave::kernels::GRADWEAVE_VARIANT {

#if GRADWEAVE_LANES == 16
namespace {

struct Bfloat16 {
  using Element = float;
  using Halves = uint16_t __attribute__((vector_size(4 * lanes)));
  static constexpr int group = 2;

#ifdef __AVX512F__
  // In assembly, so that nothing else in this file needs the extension.
  GRADWEAVE_INLINE static Halves rounded(Vector first, Vector second) {
    Halves both;
    asm("vcvtne2ps2bf16 %1, %2, %0" : "=v"(both) : "v"(first), "v"(second));
    return both;
  }
  GRADWEAVE_INLINE static Mask plus_products(Mask sums, Mask a, Mask b) {
    asm("vdpbf16ps %2, %1, %0" : "+v"(sums) : "v"(a), "v"(b));
    return sums;
  }
#else
  __attribute__((noinline)) static Halves rounded(Vector first, Vector second) {
    Halves both;
    for (int lane = 0; lane < 2 * lanes; ++lane) {
      const float x = lane < lanes ? first[lane] : second[lane - lanes];
      const auto bits = load<uint32_t>(&x);
      both[lane] = (x != x                     ? bits | 0x400000
                    : (bits & 0x7F800000) == 0 ? bits & 0x80000000
                                               : bits + 0x7FFF + (bits >> 16 & 1)) >>
                   16;
    }
    return both;
  }
  __attribute__((noinline)) static Mask plus_products(Mask sums, Mask a, Mask b) {
    const auto real = [](Mask bits) { return reinterpret_cast<Vector>(bits); };
    return reinterpret_cast<Mask>(real(sums) + real(a & -65536) * real(b & -65536) +
                                  real(a << 16) * real(b << 16));
  }
#endif

  GRADWEAVE_INLINE static Mask words(const Vector* terms) {
    const Halves both = rounded(terms[0], terms[1]);
    return reinterpret_cast<Mask>(__builtin_shufflevector(both, both, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5,
                                                          21, 6, 22, 7, 23, 8, 24, 9, 25, 10, 26, 11, 27, 12,
                                                          28, 13, 29, 14, 30, 15, 31));
  }

  static bool reads_in_place() { return false; }
  GRADWEAVE_INLINE static void copy_run(const float* from, int64_t length, uint8_t* to) {
    for (; length >= panel; length -= panel, from += panel, to += 2 * panel)
      store(to, rounded(load(from), load(from + lanes)));
    if (length > 0) store(to, rounded(load_some(from, length), load_some(from + lanes, length - lanes)));
  }
};

/// For the part of a product that begins at `first_row` and `first_column`.
struct RealEpilogue {
  GRADWEAVE_INLINE float* result(int64_t row) const {
    return c + (c_rows.offsets ? c_rows.offsets[row] : row * c_rows.stride);
  }

  GRADWEAVE_INLINE void expect(const Patch& patch, LineList& lines) const {
    for (int64_t row = patch.row; looks_ahead && row < patch.row + patch.rows; ++row) {
      const float* addend = epilogue.addend ? epilogue.addend + row * epilogue.addend_stride : nullptr;
      lines.add(result(row), 4 * patch.columns);
      if (addend && addend != result(row)) lines.add(addend, 4 * patch.columns);
    }
  }

  GRADWEAVE_INLINE void finish(const Patch& patch, const int32_t* sums) {
    const RealEpilogue self = *this;
    const Vector ceiling = Vector{} + epilogue.ceiling;
    Vector total = squares;
    for (int64_t row = patch.row; row < patch.row + patch.rows; ++row, sums += narrow_block_columns) {
      float* to = self.result(row) + patch.column;
      const float* addend = self.adds ? to
                            : self.epilogue.addend
                                ? self.epilogue.addend + row * self.epilogue.addend_stride + patch.column
                                : nullptr;
      for_each_vector(patch.columns, [&](int64_t column, auto part) GRADWEAVE_INLINE {
        Vector sum = load(sums + column);
        if (addend) sum += part.get(addend + column);
        if (self.epilogue.relu) sum = rectified(sum, ceiling);
        part.put(to + column, sum);
        if (self.sums_squares) total += sum * sum;
      });
    }
    squares = total;
  }

  float* c;
  Spacing c_rows;
  Epilogue epilogue;
  bool adds;
  bool looks_ahead;
  bool sums_squares;
  Vector squares;
};

/// Takes b a block at a time: down the depth, and then on to the next columns.
template <class Unit>
void multiply_rows(const PanelProduct& p, int64_t row, int64_t rows) {
  constexpr int64_t width = narrow_block_columns;
  const int64_t words = (p.depth + 1) / 2,
                down = larger<int64_t>((words + deepest_band - 1) / deepest_band, 1);
  const int64_t blocks = down * ((p.columns + width - 1) / width);
  const auto part_of_b = [&](int64_t index) {
    const int64_t column = index / down * width, first = words * (index % down) / down;
    return Prefetch{p.b.data + column / panel * p.b.panel_stride + first * panel,
                    (smaller(width, p.columns - column) + panel - 1) / panel,
                    (words * (index % down + 1) / down - first) * panel, p.b.panel_stride};
  };
  for (int64_t index = 0; index < blocks; ++index) {
    const int64_t column = index / down * width, layer = index % down,
                  columns = smaller(width, p.columns - column);
    const int64_t term = 2 * (words * layer / down);
    const Prefetch b = part_of_b(index);
    const bool adds = p.adds || p.resumes || layer > 0, is_last = layer + 1 == down;
    RealEpilogue epilogue{p.c + column,         p.c_rows, p.epilogue.at(row, column), adds, p.looks_ahead,
                          is_last && p.squares, {}};
    p.c_rows.offsets ? void(epilogue.c_rows.offsets += row) : void(epilogue.c += row * p.c_rows.stride);
    epilogue.epilogue.relu &= is_last;
    if (adds) epilogue.epilogue.addend = nullptr;

    alignas(64) int32_t start[width];
    for (int64_t first = 0; first < columns; first += lanes)
      store(start + first, p.epilogue.bias && !adds
                               ? load_some(p.epilogue.bias + column + first, columns - first)
                               : Vector{});
    const NarrowBlock<float> block{p.a,
                                   p.a_rows,
                                   p.a_depth,
                                   row,
                                   rows,
                                   term,
                                   smaller(2 * b.length / panel, p.depth - term),
                                   {b.data, panel, b.stride},
                                   columns,
                                   start,
                                   p.looks_ahead,
                                   index + 1 < blocks     ? part_of_b(index + 1)
                                   : row + rows == p.rows ? p.prefetch
                                                          : Prefetch{}};
    NarrowProduct(Bfloat16(), Unit(), block, epilogue).run();
    if (epilogue.sums_squares) store(p.squares, load(p.squares) + epilogue.squares);
  }
}

template <class Unit>
void multiply(const PanelProduct& p) {
  if (p.rows == 0 || p.columns == 0) return;
  // The rows of a and c that are met again must stay in the cache too.
  constexpr int64_t most_rows = 384, strip_rows = Unit::strip_rows;
  const bool is_one_block = p.columns <= narrow_block_columns && p.depth <= 2 * deepest_band;
  const int64_t parts = is_one_block ? 1 : (p.rows + most_rows - 1) / most_rows;
  const int64_t rows = ((p.rows + parts - 1) / parts + strip_rows - 1) / strip_rows * strip_rows;
  for (int64_t row = 0; row < p.rows; row += rows) multiply_rows<Unit>(p, row, smaller(rows, p.rows - row));
}

}  // namespace

void add_bfloat16_product(Table& table) {
#ifdef __AVX512F__
  if (!__builtin_cpu_supports("avx512bf16")) return;
#endif
  table.tuned.bfloat16 = {Bfloat16::group, pack_narrow<Bfloat16>, multiply<OnVectors>, 2.1};
  table.amx.bfloat16 = {Bfloat16::group, pack_narrow<Bfloat16>, multiply<OnAmx>, 5};
}
#else
void add_bfloat16_product(Table& /*table*/) {}
#endif

}  // namespace gradweave::kernels::GRADWEAVE_VARIANT
