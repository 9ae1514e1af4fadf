// The innermost loop of the narrow products on Intel's AMX, whose eight registers are 16 x 16 words each.
#pragma once

#include "narrow_tile.h"

namespace gradweave::kernels::GRADWEAVE_VARIANT {

inline constexpr int amx_side = 16;

#ifdef __AVX512F__
/// Holds the registers while it lives. They are released after, since the system saves those in use at each
/// switch of threads.
class AmxRegisters {
 public:
  GRADWEAVE_INLINE AmxRegisters() {
    alignas(64) static constexpr struct {
      uint8_t palette[16] = {1};
      uint16_t row_bytes[16] = {64, 64, 64, 64, 64, 64, 64, 64};
      uint8_t rows[16] = {16, 16, 16, 16, 16, 16, 16, 16};
    } all_square;
    asm volatile("ldtilecfg %0" : : "m"(all_square));
  }
  GRADWEAVE_INLINE ~AmxRegisters() { asm volatile("tilerelease"); }

  /// Strides are in words.
  template <int to>
  GRADWEAVE_INLINE void load(const void* from, int64_t stride) {
    asm volatile("tileloadd (%0,%1,4), %%tmm%c2" : : "r"(from), "r"(stride), "i"(to) : "memory");
  }
  /// For what is read once, and is to leave the rest in the first-level cache.
  template <int to>
  GRADWEAVE_INLINE void stream(const void* from, int64_t stride) {
    asm volatile("tileloaddt1 (%0,%1,4), %%tmm%c2" : : "r"(from), "r"(stride), "i"(to) : "memory");
  }
  template <int from>
  GRADWEAVE_INLINE void store(void* to, int64_t stride) {
    asm volatile("tilestored %%tmm%c2, (%0,%1,4)" : : "r"(to), "r"(stride), "i"(from) : "memory");
  }
  template <class Narrow, int sums, int a, int b>
  GRADWEAVE_INLINE void add_product() {
    if constexpr (Narrow::group == 2) {
      asm volatile("tdpbf16ps %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(sums), "i"(a), "i"(b));
    } else {
      asm volatile("tdpbusd %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(sums), "i"(a), "i"(b));
    }
  }
};
#else
/// The emulation for tests.
class AmxRegisters {
 public:
  template <int to>
  void load(const void* from, int64_t stride) {
    for (int row = 0; row < amx_side; ++row)
      __builtin_memcpy(&rows_[to][row], static_cast<const int32_t*>(from) + row * stride, sizeof(Mask));
  }
  template <int to>
  void stream(const void* from, int64_t stride) {
    load<to>(from, stride);
  }
  template <int from>
  void store(void* to, int64_t stride) {
    for (int row = 0; row < amx_side; ++row)
      __builtin_memcpy(static_cast<int32_t*>(to) + row * stride, &rows_[from][row], sizeof(Mask));
  }
  template <class Narrow, int sums, int a, int b>
  void add_product() {
    for (int row = 0; row < amx_side; ++row) {
      for (int word = 0; word < amx_side; ++word)
        rows_[sums][row] =
            Narrow::plus_products(rows_[sums][row], Mask{} + rows_[a][row][word], rows_[b][word]);
    }
  }

 private:
  Mask rows_[8][amx_side];
};
#endif

/// Up to two by two registers of sums.
struct AmxTile {
  /// As [row][word], with zeros up to a whole register.
  const int32_t* a;
  int64_t a_stride;
  /// The whole registers along the depth.
  int64_t steps;
  const float* b;
  /// Null, or the rest of b's words with zeros after them.
  const float* rest_of_b;
  /// As in NarrowTile.
  const int32_t* start;
  int64_t start_stride;
  int32_t* sums;
  LineList::Pairs lines;
};

template <class Narrow, bool is_tall, bool is_wide>
void multiply_amx_tile(AmxRegisters& amx, const AmxTile& given) {
  const AmxTile tile = given;
  const int32_t* const lower_start = tile.start + amx_side * tile.start_stride;
  amx.load<0>(tile.start, tile.start_stride);
  if (is_wide) amx.load<1>(tile.start + amx_side, tile.start_stride);
  if (is_tall) amx.load<2>(lower_start, tile.start_stride);
  if (is_tall && is_wide) amx.load<3>(lower_start + amx_side, tile.start_stride);

  const int64_t steps = tile.steps + (tile.rest_of_b ? 1 : 0);
  const uintptr_t *line = tile.lines.first, *const end = line + 2 * tile.lines.count;
  const uint32_t share =
      static_cast<uint32_t>(end - line + steps) / static_cast<uint32_t>(steps + (steps == 0));
  for (int64_t step = 0; step < steps; ++step) {
    const int32_t* a = tile.a + step * amx_side;
    const float* b = step < tile.steps ? tile.b + step * amx_side * panel : tile.rest_of_b;
    amx.load<4>(a, tile.a_stride);
    amx.stream<6>(b, panel);
    amx.add_product<Narrow, 0, 4, 6>();
    if (is_wide) amx.stream<7>(b + amx_side, panel);
    if (is_wide) amx.add_product<Narrow, 1, 4, 7>();
    if (is_tall) amx.load<5>(a + amx_side * tile.a_stride, tile.a_stride);
    if (is_tall) amx.add_product<Narrow, 2, 5, 6>();
    if (is_tall && is_wide) amx.add_product<Narrow, 3, 5, 7>();
    for (const uintptr_t* stop = line + smaller<int64_t>(share, end - line); line < stop; ++line)
      __builtin_prefetch(load<const void*>(line), 0, 2);
  }

  int32_t* const lower_sums = tile.sums + amx_side * narrow_block_columns;
  amx.store<0>(tile.sums, narrow_block_columns);
  if (is_wide) amx.store<1>(tile.sums + amx_side, narrow_block_columns);
  if (is_tall) amx.store<2>(lower_sums, narrow_block_columns);
  if (is_tall && is_wide) amx.store<3>(lower_sums + amx_side, narrow_block_columns);
}

template <class Narrow>
GRADWEAVE_INLINE inline auto amx_tile_for(int64_t rows, int64_t columns)
    -> void (*)(AmxRegisters&, const AmxTile&) {
  if (rows > amx_side)
    return columns > amx_side ? multiply_amx_tile<Narrow, true, true>
                              : multiply_amx_tile<Narrow, true, false>;
  return columns > amx_side ? multiply_amx_tile<Narrow, false, true>
                            : multiply_amx_tile<Narrow, false, false>;
}

}  // namespace gradweave::kernels::GRADWEAVE_VARIANT
