#include "compute/conv/method.h"

namespace gradweave {

void ConvMethod::pack_filter(const float* filter, int64_t groups, bool transposed, float* packed,
                             int64_t stride) const {
  const int64_t rows = shape.patch_size() / groups;
  const int64_t filters = shape.filters;
  for (int64_t group = 0; group < groups; ++group) {
    tuned_.pack({filter + group * rows * filters, filters, transposed}, transposed ? filters : rows,
                transposed ? rows : filters, packed + group * stride);
  }
}

Piece ConvMethod::piece_of(int64_t pixels, int64_t image_pixels) const {
  const int64_t height = shape.window.y.output;
  if (2 * image_pixels <= 3 * pixels)
    return {std::clamp<int64_t>(pixels / image_pixels, 1, shape.batch), 0, height};
  const int64_t bands = ceil_div(image_pixels, pixels);
  return {1, 0, std::min(round_up(ceil_div(height, bands), kernels::tile_side), height)};
}

std::shared_ptr<const ConvMethod> choose_method(const Convolution& shape, bool filter_is_steady) {
  const kernels::Window& window = shape.window;
  if ((window.y.size != 3 && window.y.size != 5) || !shape.is_plain_square()) return direct_method(shape);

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
  const double winograd = frequencies * (tiles * (weights + per_transformed_element * channels) +
                                         weights * (filter_is_steady ? 4 : per_transformed_weight));
  const double direct =
      static_cast<double>(shape.batch * shape.output_pixels() * window.y.size * window.x.size) * weights;
  return winograd < direct ? winograd_method(shape) : direct_method(shape);
}

}  // namespace gradweave
