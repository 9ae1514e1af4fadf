// Winograd's transforms of 4x4 output tiles, for 3x3 and 5x5 filters. Vectors run along the channels. Each
// transform is one pass down the columns into a small array, and one along the rows out of it.
#include "winograd_matrices.h"

namespace gradweave::kernels::GRADWEAVE_VARIANT {
namespace {

/// Where a tile lies. Only its rows and columns from `begin` up to `end` are inside the image.
struct Tile {
  /// Of its corner, which may lie outside.
  int64_t offset;
  int64_t row_stride;
  int row_begin;
  int row_end;
  int column_begin;
  int column_end;

  bool has_row(int row) const { return row >= row_begin && row < row_end; }
  bool has_column(int column) const { return column >= column_begin && column < column_end; }
};

/// Calls `visit(tile, offset of its first frequency)` for each tile of `side` pixels.
template <int side, class Visit>
GRADWEAVE_INLINE inline void for_each_tile(const Tiles& tiles, Visit visit) {
  int64_t image = tiles.first / (tiles.down * tiles.across);
  int64_t row = tiles.first / tiles.across % tiles.down;
  int64_t column = tiles.first % tiles.across;
  const auto inside = [](int64_t place) {
    return static_cast<int>(smaller<int64_t>(larger<int64_t>(place, 0), side));
  };
  for (int64_t index = 0; index < tiles.count; ++index) {
    const int64_t y = tiles.top + row * tile_side;
    const int64_t x = tiles.left + column * tile_side;
    visit(Tile{((image * tiles.height + y) * tiles.width + x) * tiles.channels, tiles.width * tiles.channels,
               inside(-y), inside(tiles.height - y), inside(-x), inside(tiles.width - x)},
          index * tiles.tile_stride);
    if (++column < tiles.across) continue;
    column = 0;
    if (++row < tiles.down) continue;
    row = 0;
    ++image;
  }
}

/// frequencies = m square m', for the square whose column `column` is read by `read(column, values)`.
template <int points, int side, class Read>
GRADWEAVE_INLINE inline void square_to_points(const Transform<points, side>& m, Read read, float* frequencies,
                                              int64_t stride) {
  Vector half[points][side];
#pragma GCC unroll 1
  for (int column = 0; column < side; ++column) {
    Vector in[side];
    Vector out[points];
    if (read(column, in)) {
      to_points(m, in, out);
      GRADWEAVE_UNROLL for (int row = 0; row < points; ++row) half[row][column] = out[row];
    } else {
      GRADWEAVE_UNROLL for (int row = 0; row < points; ++row) half[row][column] = Vector{};
    }
  }
#pragma GCC unroll 1
  for (int row = 0; row < points; ++row) {
    Vector out[points];
    to_points(m, half[row], out);
    GRADWEAVE_UNROLL for (int column = 0; column < points; ++column, frequencies += stride)
        store(frequencies, out[column]);
  }
}

/// The square m' frequencies m, whose columns from `begin` up to `end` go to `write(column, values)`.
template <int points, int side, class Write>
GRADWEAVE_INLINE inline void square_from_points(const Transform<points, side>& m, const float* frequencies,
                                                int64_t stride, int begin, int end, Write write) {
  Vector half[side][points];
#pragma GCC unroll 1
  for (int row = 0; row < points; ++row) {
    Vector in[points];
    Vector out[side];
    GRADWEAVE_UNROLL for (int column = 0; column < points; ++column, frequencies += stride) in[column] =
        load(frequencies);
    from_points(m, in, out);
    GRADWEAVE_UNROLL for (int column = 0; column < side; ++column) half[column][row] = out[column];
  }
#pragma GCC unroll 1
  for (int column = begin; column < end; ++column) {
    Vector out[side];
    from_points(m, half[column], out);
    write(column, out);
  }
}

/// Rows outside the image are read from `zeros`, and columns outside it are not read.
template <const auto& m, int side>
void transform_tiles(const Tiles& given, const float* image, const float* zeros, float* frequencies) {
  const Tiles tiles = given;
  for_each_tile<side>(tiles, [&](const Tile& tile, int64_t place) GRADWEAVE_INLINE {
    const float* rows[side];
    GRADWEAVE_UNROLL for (int row = 0; row < side; ++row) {
      rows[row] = tile.has_row(row)
                      ? image + (tile.offset + row * tile.row_stride + tile.column_begin * tiles.channels)
                      : zeros;
    }
    for_each_vector(tiles.used_channels, [&](int64_t channel, auto part) GRADWEAVE_INLINE {
      const auto read = [&](int column, Vector(&values)[side]) GRADWEAVE_INLINE {
        if (!tile.has_column(column)) return false;
        const int64_t along = (column - tile.column_begin) * tiles.channels + channel;
        GRADWEAVE_UNROLL for (int row = 0; row < side; ++row) values[row] = part.get(rows[row] + along);
        return true;
      };
      square_to_points(m, read, frequencies + place + channel, tiles.frequency_stride);
    });
  });
}

/// Calls `put(place in the image, channel, value, lanes)` for each pixel of each tile.
template <const auto& m, int side, class Put>
GRADWEAVE_INLINE inline void restore_tiles(const Tiles& given, const float* frequencies, Put put) {
  const Tiles tiles = given;
  for_each_tile<side>(tiles, [&](const Tile& tile, int64_t place) GRADWEAVE_INLINE {
    const bool has_all_rows = tile.row_begin == 0 && tile.row_end == side;
    for_each_vector(tiles.used_channels, [&](int64_t channel, auto part) GRADWEAVE_INLINE {
      const auto write = [&](int column, const Vector(&values)[side]) GRADWEAVE_INLINE {
        const int64_t top = tile.offset + column * tiles.channels + channel;
        if (has_all_rows) {
          GRADWEAVE_UNROLL for (int row = 0; row < side; ++row)
              put(top + row * tile.row_stride, channel, values[row], part);
        } else {
          GRADWEAVE_UNROLL for (int row = 0; row < side; ++row) {
            if (tile.has_row(row)) put(top + row * tile.row_stride, channel, values[row], part);
          }
        }
      };
      square_from_points(m, frequencies + place + channel, tiles.frequency_stride, tile.column_begin,
                         tile.column_end, write);
    });
  });
}

template <int points>
void finish_output(const Tiles& tiles, const float* frequencies, Epilogue epilogue, float* y) {
  const Vector ceiling = Vector{} + epilogue.ceiling;
  restore_tiles<Transforms<points>::output, tile_side>(
      tiles, frequencies, [=](int64_t place, int64_t channel, Vector value, auto part) GRADWEAVE_INLINE {
        if (epilogue.bias) value += part.get(epilogue.bias + channel);
        if (epilogue.addend) value += part.get(epilogue.addend + place);
        part.put(y + place, epilogue.relu ? rectified(value, ceiling) : value);
      });
}

template <int points>
void add_input_gradient(const Tiles& tiles, const float* frequencies, float* dx) {
  restore_tiles<Transforms<points>::input, points>(
      tiles, frequencies, [=](int64_t place, int64_t, Vector value, auto part) GRADWEAVE_INLINE {
        part.put(dx + place, part.get(dx + place) + value);
      });
}

template <int points>
void transform_filters(const float* taps, float* frequencies, int64_t count, int64_t stride) {
  constexpr int side = points - 3;
  for (int64_t first = 0; first < count; first += lanes) {
    const auto read = [&](int column, Vector(&values)[side]) GRADWEAVE_INLINE {
      GRADWEAVE_UNROLL for (int row = 0; row < side; ++row) values[row] =
          load(taps + (row * side + column) * stride + first);
      return true;
    };
    square_to_points(Transforms<points>::filter, read, frequencies + first, stride);
  }
}

template <int points>
void filter_gradients(const float* frequencies, float* taps, int64_t count, int64_t stride,
                      int64_t tap_stride) {
  constexpr int side = points - 3;
  for_each_vector(count, [&](int64_t first, auto part) GRADWEAVE_INLINE {
    const auto write = [&](int column, const Vector(&values)[side]) GRADWEAVE_INLINE {
      GRADWEAVE_UNROLL for (int row = 0; row < side; ++row)
          part.put(taps + (row * side + column) * tap_stride + first, values[row]);
    };
    square_from_points(Transforms<points>::filter, frequencies + first, stride, 0, side, write);
  });
}

template <int points>
constexpr Winograd winograd{transform_filters<points>,
                            filter_gradients<points>,
                            transform_tiles<Transforms<points>::input, points>,
                            add_input_gradient<points>,
                            finish_output<points>,
                            transform_tiles<Transforms<points>::output, tile_side>};

}  // namespace

void add_winograd(Table& table) {
  table.tuned.winograd3x3 = winograd<6>;
  table.tuned.winograd5x5 = winograd<8>;
}

}  // namespace gradweave::kernels::GRADWEAVE_VARIANT
