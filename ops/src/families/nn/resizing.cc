// Resizes one axis after the other. Places and weights follow from the shapes, so a plan holds them as
// constants.
#include "support/compose.h"

namespace gradweave {
namespace {

/// `size` is an int32 scalar.
Output resize_axis(const Output& x, int axis, const Output& size, const ResizeOptions& options) {
  if (size.known_value() && size.known_value().item<int64_t>() == x.shape()[axis]) return x;
  const Graph graph = x.graph();
  const DType real = x.dtype() == DType::float64 ? DType::float64 : DType::float32;
  const Output length = cast(dim(x, axis), real), scale = length / cast(size, real);
  // Pixel i covers i to i + 1.
  const Output centres = (cast(range(graph, 0, size), real) + 0.5) * scale;
  const auto pick = [&](const Output& pixels) {
    return gather(x, cast(clip_by_value(pixels, 0, length - 1), DType::int32), axis);
  };
  if (options.interpolation == Interpolation::nearest) return pick(floor(centres));

  const auto along_axis = [&](const Output& weights) {
    return axis == 1 ? expand_dims(expand_dims(weights, -1), -1) : expand_dims(weights, -1);
  };
  const Output places = centres - 0.5, before = floor(places);
  if (!options.antialias) {
    const Output low = pick(before);
    return low + (pick(before + 1) - low) * along_axis(places - before);
  }
  // A triangle that is as wide as two new pixels, or two old ones.
  const Output radius = maximum(scale, 1);
  const Output reach = floor_divide(dim(x, axis) + size - 1, size);
  const Output pixels = expand_dims(before, 1) + cast(range(graph, 1 - reach, reach + 1), real);
  const Output triangle = maximum(1 - abs(pixels - expand_dims(places, 1)) / radius, 0);
  const Output weights = select(logical_and(greater_equal(pixels, 0), less(pixels, length)), triangle, 0);
  return reduce_sum(pick(pixels) * along_axis(weights / reduce_sum(weights, 1, {.keep_dims = true})),
                    axis + 1);
}

}  // namespace

Output resize_images(const Output& x, const Integers& size, ResizeOptions options, std::string_view name) {
  if (x.shape().rank() != 4)
    fail("resize_images needs images of shape [batch, height, width, channels], not {}", x.shape());
  if (!is_floating(x.dtype()) && options.interpolation != Interpolation::nearest)
    fail("resize_images cannot interpolate {}; cast the images, or use Interpolation::nearest", x.dtype());
  return compose(x.graph(), name, "resize_images", [&] {
    const Output both = size.in(x.graph());
    if (both.shape() != Shape{2})
      fail("resize_images needs a height and a width, not {} numbers", both.shape());
    const std::vector<Output> sizes = unstack(cast(both, DType::int32));
    for (const Output& pixels : sizes) {
      if (const Tensor known = pixels.known_value(); known && known.item<int64_t>() < 1)
        fail("resize_images needs a positive size, not {}", known.item<int64_t>());
    }
    // Columns are copied pixel by pixel, so they are resized while there are the fewer rows.
    const Tensor rows = sizes[0].known_value();
    const int first = rows && rows.item<int64_t>() < x.shape()[1] ? 1 : 2, second = 3 - first;
    return resize_axis(resize_axis(x, first, sizes[first - 1], options), second, sizes[second - 1], options);
  });
}

}  // namespace gradweave
