// The innermost loop of the narrow products: a tile of sums, held in registers.
#pragma once

#include "vector.h"

namespace gradweave::kernels::GRADWEAVE_VARIANT {

inline constexpr int narrow_block_columns = 256;
inline constexpr int tallest_tile = 12;

/// Cache lines that are to be fetched, two with each step of a tile.
class LineList {
 public:
  void clear() { taken_ = count_ = 0; }
  GRADWEAVE_INLINE void add(const void* data, int64_t bytes) {
    const auto first = reinterpret_cast<uintptr_t>(data) & -64;
    const int64_t lines =
        smaller<int64_t>((reinterpret_cast<uintptr_t>(data) + bytes + 63 - first) / 64, room - count_);
    using Addresses = uintptr_t __attribute__((vector_size(32)));
    Addresses next = Addresses{0, 64, 128, 192} + first;
    for (int64_t line = 0; line <= lines; line += 4, next += 256) store(lines_ + count_ + line, next);
    count_ += lines;
  }
  /// Adds part `index` of `parts`.
  void add_share(const Prefetch& memory, int64_t index, int64_t parts) {
    const int64_t all = memory.runs * memory.length, end = all * (index + 1) / parts;
    for (int64_t place = all * index / parts, run = place / larger<int64_t>(memory.length, 1); place < end;
         ++run) {
      const int64_t stop = smaller(end, (run + 1) * memory.length);
      add(memory.data + run * memory.stride + (place - run * memory.length), 4 * (stop - place));
      place = stop;
    }
  }

  int64_t size() const { return count_; }
  struct Pairs {
    const uintptr_t* first;
    int64_t count;
  };
  /// The last pair may end with a line that follows those that were added.
  GRADWEAVE_INLINE Pairs take(int64_t most) {
    const Pairs pairs{lines_ + taken_, smaller(most, (count_ - taken_ + 1) / 2)};
    taken_ += 2 * pairs.count;
    return pairs;
  }

 private:
  static constexpr int64_t room = 4096;
  uintptr_t lines_[room + 4];
  int64_t count_ = 0;
  int64_t taken_ = 0;
};

struct NarrowTile {
  /// Word k of row r lies at `a[r] + offsets[k]`.
  const uint8_t* const* a;
  const int64_t* offsets;
  int64_t words;
  const float* b;
  int64_t panel_stride;
  /// The sums' first values, with the rows `start_stride` apart.
  const int32_t* start;
  int64_t start_stride;
  /// Its rows are `narrow_block_columns` apart.
  int32_t* sums;
  LineList::Pairs lines;
};

template <class Narrow, int rows, int vectors>
void multiply_narrow_tile(const NarrowTile& tile) {
  Mask sums[rows][vectors];
  const uint8_t* a[rows];
  const int32_t* start = tile.start;
  GRADWEAVE_UNROLL for (int r = 0; r < rows; ++r, start += tile.start_stride) {
    a[r] = tile.a[r];
    GRADWEAVE_UNROLL for (int v = 0; v < vectors; ++v) sums[r][v] = load<Mask>(start + v * lanes);
  }
  const int64_t* offset = tile.offsets;
  const float* b = tile.b;
  const int64_t second = tile.panel_stride;
  const auto add_word = [&]() GRADWEAVE_INLINE {
    Mask factors[vectors];
    GRADWEAVE_UNROLL for (int v = 0; v < vectors; ++v) {
      factors[v] = load<Mask>(b + v / 2 * second + v % 2 * lanes);
    }
    GRADWEAVE_UNROLL for (int r = 0; r < rows; ++r) {
      const Mask word = Mask{} + load<int32_t>(a[r] + *offset);
      GRADWEAVE_UNROLL for (int v = 0; v < vectors; ++v) {
        sums[r][v] = Narrow::plus_products(sums[r][v], word, factors[v]);
      }
    }
    ++offset;
    b += panel;
  };
  for (const uintptr_t *line = tile.lines.first, *end = line + 2 * tile.lines.count; line < end; line += 2) {
    __builtin_prefetch(load<const void*>(line), 0, 2);
    __builtin_prefetch(load<const void*>(line + 1), 0, 2);
    add_word();
  }
  const int64_t* const last = tile.offsets + tile.words;
  while (offset < last) add_word();
  int32_t* const result = tile.sums;
  GRADWEAVE_UNROLL for (int r = 0; r < rows; ++r) {
    GRADWEAVE_UNROLL for (int v = 0; v < vectors; ++v) {
      store(result + r * narrow_block_columns + v * lanes, sums[r][v]);
    }
  }
}

inline constexpr int widest_tile = registers / 8 * lanes;
constexpr bool fits_whole_strip(int64_t vectors) { return vectors * tallest_tile < registers - 4; }

/// The tile may have more rows than are wanted.
template <class Narrow, int most_vectors = widest_tile / lanes>
GRADWEAVE_INLINE inline auto narrow_tile_for(int64_t rows, int64_t vectors) -> void (*)(const NarrowTile&) {
  if constexpr (most_vectors > 1) {
    if (vectors < most_vectors) return narrow_tile_for<Narrow, most_vectors - 1>(rows, vectors);
  }
  if constexpr (fits_whole_strip(most_vectors)) {
    if (rows > 6) return multiply_narrow_tile<Narrow, tallest_tile, most_vectors>;
  }
  return rows > 4   ? multiply_narrow_tile<Narrow, 6, most_vectors>
         : rows > 1 ? multiply_narrow_tile<Narrow, 4, most_vectors>
                    : multiply_narrow_tile<Narrow, 1, most_vectors>;
}

}  // namespace gradweave::kernels::GRADWEAVE_VARIANT
