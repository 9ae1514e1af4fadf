// A 3x3 filter's gradient behind a 2x2 max pool, from the winners alone: at most one term in four is not
// zero, and behind a ReLU about one in eight.
//
// For a band of rows, each filter gets a list of its winners with a gradient. Then one vector of channels at
// a time, the band is copied with its padding, small enough for the first-level cache, and each filter sums
// its list with one register for each tap. For 5x5 filters, Winograd's method is quicker.
#include "prefetcher.h"

namespace gradweave::kernels::GRADWEAVE_VARIANT {
namespace {

constexpr int side = 3;
constexpr int64_t band_bytes = 20 * 1024;

struct Winner {
  /// Of its patch, in the copy of the band.
  int32_t offset;
  float gradient;
};

/// In pooled rows.
int64_t band_height(const PooledFilter& shape) {
  const int64_t rows = band_bytes / ((2 * shape.pool.pooled_width + side - 1) * int64_t{sizeof(Vector)});
  const int64_t tallest = larger<int64_t>((rows - side + 1) / 2, 2);
  const int64_t bands = (shape.pool.pooled_height + tallest - 1) / tallest;
  return (shape.pool.pooled_height + bands - 1) / bands;
}

int64_t copy_size(const PooledFilter& shape) {
  return (2 * band_height(shape) + side - 1) * (2 * shape.pool.pooled_width + side - 1) * lanes;
}

int64_t scratch_size(const PooledFilter& shape) {
  return copy_size(shape) + (2 * band_height(shape) * shape.pool.pooled_width + 1) * shape.pool.channels + 2;
}

/// The lists lie one after another. `ends` gets where each stops.
void list_winners(const PooledFilter& shape, int64_t rows, const float* dy, const uint8_t* corners,
                  Winner* list, int32_t* ends) {
  const int64_t width = shape.pool.pooled_width;
  const int64_t filters = shape.pool.channels;
  const auto row_size = static_cast<int32_t>((2 * width + side - 1) * lanes);
  const int32_t corner_offsets[] = {0, lanes, row_size, row_size + lanes};
  int64_t count = 0;
  for (int64_t filter = 0; filter < filters; ++filter) {
    int64_t place = filter;
    for (int32_t row = 0; row < rows; ++row) {
      int32_t window = 2 * row * row_size;
      for (int64_t column = 0; column < width; ++column, window += 2 * lanes, place += filters) {
        const auto bits = load<uint32_t>(dy + place);
        list[count].offset = window + corner_offsets[corners[place]];
        store(&list[count].gradient, bits);
        count += bits << 1 != 0;
      }
    }
    ends[filter] = static_cast<int32_t>(count);
  }
}

GRADWEAVE_INLINE inline void add_lists(const Winner* list, const int32_t* ends, int64_t filters,
                                       const float* band, int64_t row_size, float* sums,
                                       Prefetcher& prefetcher) {
  const Winner* winner = list;
  for (int64_t filter = 0; filter < filters; ++filter, sums += side * side * lanes) {
    Vector taps[side][side];
    const auto for_each_tap = [&](auto visit) GRADWEAVE_INLINE {
      GRADWEAVE_UNROLL for (int y = 0; y < side; ++y) {
        GRADWEAVE_UNROLL for (int x = 0; x < side; ++x) visit(taps[y][x], y, x);
      }
    };
    for_each_tap([](Vector& sum, int, int) GRADWEAVE_INLINE { sum = Vector{}; });
    for (const Winner* end = list + ends[filter]; winner < end; ++winner) {
      __builtin_prefetch(prefetcher.take(1).first, 0, 2);
      const float* row = band + winner->offset;
      for_each_tap([&](Vector& sum, int y, int x) GRADWEAVE_INLINE {
        if (y > 0 && x == 0) row = opaque(row + row_size);
        sum += winner->gradient * load(row + x * lanes);
      });
    }
    for_each_tap([&](Vector& sum, int y, int x) GRADWEAVE_INLINE {
      float* total = sums + (y * side + x) * lanes;
      store(total, load(total) + sum);
    });
  }
}

void add_image(const PooledFilter& given, const float* x, const float* dy, const uint8_t* corners,
               float* sums, float* scratch) {
  const PooledFilter shape = given;
  const int64_t filters = shape.pool.channels;
  const int64_t width = 2 * shape.pool.pooled_width + side - 1;
  const int64_t image_size = shape.height * shape.width * shape.channels;
  Prefetcher prefetcher({x + image_size, 1, image_size});
  auto* ends = reinterpret_cast<int32_t*>(scratch + copy_size(shape));
  auto* list = reinterpret_cast<Winner*>(ends + filters);
  for (int64_t first = 0, height = band_height(shape); first < shape.pool.pooled_height; first += height) {
    const int64_t rows = smaller(height, shape.pool.pooled_height - first);
    const int64_t place = first * shape.pool.pooled_width * filters;
    list_winners(shape, rows, dy + place, corners + place, list, ends);
    for_each_vector(shape.channels, [&](int64_t channel, auto part) {
      float* copy = scratch;
      for (int64_t y = 2 * first - shape.top; y < 2 * (first + rows) + side - 1 - shape.top; ++y) {
        const uint64_t inside = y >= 0 && y < shape.height ? shape.width : 0;
        for (int64_t column = -shape.left; column < width - shape.left; ++column, copy += lanes) {
          store(copy, static_cast<uint64_t>(column) < inside
                          ? part.get(x + (y * shape.width + column) * shape.channels + channel)
                          : Vector{});
        }
      }
      add_lists(list, ends, filters, scratch, width * lanes, sums + channel * filters * side * side,
                prefetcher);
    });
  }
}

}  // namespace

void add_pooled_filter(Table& table) {
  table.tuned.pooled_filter_scratch = scratch_size;
  table.tuned.add_pooled_filter_gradient = add_image;
}

}  // namespace gradweave::kernels::GRADWEAVE_VARIANT
