#include "compute/conv/method.h"

#include <numeric>

#include "compute/conv/padded_images.h"
#include "compute/strided_view.h"

namespace gradweave {

void ConvMethod::pack_filter(const float* filter, int64_t sections, bool transposed, float* packed,
                             int64_t stride) const {
  const int64_t rows = shape.patch_size() / sections;
  const int64_t filters = shape.filters;
  const int64_t depth = transposed ? shape.group_filters() : rows;
  const int64_t columns = transposed ? rows : shape.group_filters();
  constexpr int64_t width = 128;
  const int64_t across = ceil_div(columns, width);
  const int64_t grain = ceil_div(grain_for_team(2 * elements_per_task), depth * std::min(width, columns));
  parallel_ranges(shape.groups * sections * across, grain, [&](int64_t begin, int64_t end, int) {
    for (int64_t task = begin; task < end; ++task) {
      const int64_t matrix = task / across;
      const int64_t column = task % across * width;
      const float* from =
          filter + matrix % sections * rows * filters + matrix / sections * shape.group_filters();
      format_.pack({from + column * (transposed ? filters : 1), filters, transposed}, depth,
                   std::min(width, columns - column),
                   packed + matrix * stride + column * format_.words(depth));
    }
  });
}

void copy_shared(const float* from, int64_t count, float* to) {
  share_evenly(count, elements_per_task / 8,
               [&](int64_t begin, int64_t end) { std::copy(from + begin, from + end, to + begin); });
}

void zero_shared(float* values, int64_t count) {
  share_evenly(count, elements_per_task / 8,
               [&](int64_t begin, int64_t end) { std::fill(values + begin, values + end, 0.0F); });
}

void ConvMethod::finish_sums(const float* sums, float* dfilter) const {
  copy_shared(sums, sums_size(), dfilter);
}

void ConvMethod::multiply_shared(const kernels::PanelProduct& whole) const {
  const int64_t workers = worker_count();
  if (workers == 1) return format_.multiply(whole);
  // A narrow format reads whole runs of rows at once.
  const int64_t unit = is_narrow(format_) && whole.a_rows.run > 1 ? whole.a_rows.run : 6;
  const int64_t strips = ceil_div(whole.rows, unit), panels = ceil_div(whole.columns, tuned_.panel);
  const int64_t across = std::gcd(workers, panels), down = std::min(workers / across, strips);
  parallel_for(across * down, [&](int64_t block, int) {
    const auto row = [&](int64_t next) {
      return std::min(strips * (block / across + next) / down * unit, whole.rows);
    };
    const int64_t panel = panels / across * (block % across), column = panel * tuned_.panel;
    const auto skip = [&](kernels::Spacing& rows) {
      if (!rows.offsets) return row(0) * rows.stride;
      rows.offsets += row(0);
      return int64_t{0};
    };
    kernels::PanelProduct part = whole;
    part.a += skip(part.a_rows);
    part.c += skip(part.c_rows) + column;
    part.b.data += panel * part.b.panel_stride;
    part.rows = row(1) - row(0);
    part.columns = std::min(panels / across * tuned_.panel, whole.columns - column);
    format_.multiply(part);
  });
}

Piece ConvMethod::piece_of(int64_t pixels, int64_t image_pixels) const {
  const int64_t height = shape.window.y.output;
  if (2 * image_pixels <= 3 * pixels)
    return {std::clamp<int64_t>(pixels / image_pixels, 1, shape.batch), 0, height};
  const int64_t bands = ceil_div(image_pixels, pixels);
  return {1, 0, std::min(round_up(ceil_div(height, bands), kernels::tile_side), height)};
}

bool prefers_winograd(const Convolution& shape, const RealFormat& format, bool filter_is_steady) {
  const kernels::Window& window = shape.window;
  if ((window.y.size != 3 && window.y.size != 5) || !shape.is_plain_square() || shape.groups > 1)
    return false;

  // In multiply-adds. The transforms' figures are measured.
  constexpr double per_transformed_element = 14;
  constexpr double per_transformed_weight = 24;
  const int64_t panel = kernel_table().tuned.panel;
  const auto weights = static_cast<double>(window.channels * round_up(shape.filters, panel));
  const auto channels =
      static_cast<double>(round_up(window.channels, panel / 2) + round_up(shape.filters, panel / 2));
  const auto tiles = static_cast<double>(shape.batch * ceil_div(window.y.output, kernels::tile_side) *
                                         ceil_div(window.x.output, kernels::tile_side));
  const auto frequencies = static_cast<double>((window.y.size + 3) * (window.y.size + 3));
  // A filter that overflows the cache comes from memory, which takes this long while the products go on.
  constexpr double cached_weights = 256 * 1024;
  constexpr double per_fetched_weight = 24;
  const double products =
      std::max(tiles + 4, frequencies * weights > cached_weights ? per_fetched_weight : 0);
  const double winograd =
      frequencies * (tiles * per_transformed_element * channels +
                     weights * (products + (filter_is_steady ? 0 : per_transformed_weight - 4)));
  const double direct =
      static_cast<double>(shape.batch * shape.output_pixels() * window.y.size * window.x.size) * weights;
  return winograd < direct / format.speed;
}

std::shared_ptr<const ConvMethod> choose_method(const Convolution& shape, const RealFormat& format,
                                                bool filter_is_steady) {
  if (shape.groups > 1 && shape.group_channels() == 1)
    return shape.group_filters() == 1 ? depthwise_method(shape) : nullptr;
  // A narrow format gathers the patches, which short runs of elements and few filters do not repay.
  const bool repays = tap_run(shape) >= 16 && shape.group_filters() >= 16;
  const RealFormat& used = repays ? format : real_format();
  return prefers_winograd(shape, used, filter_is_steady) ? winograd_method(shape)
                                                         : direct_method(shape, used);
}

}  // namespace gradweave
