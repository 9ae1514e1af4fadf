// Ops that read images between their pixels.
#include "graph/tensorflow/lowerings/lowerings.h"

namespace gradweave::tf {
namespace {

Output as_real(const Output& x) { return cast(x, DType::float32); }
Output as_images(const Output& x) { return ensure_shape(x, Shape::of_rank(4)); }
Output pixel_at(const Output& place, const Output& last) {
  return cast(clip_by_value(place, 0, last), DType::int32);
}
Output blend(const Output& from, const Output& to, const Output& share) { return from + (to - from) * share; }

/// The width first, as TensorFlow does it.
Outputs resize_images(const Call& c) {
  const bool is_linear = c.type == "ResizeBilinear", aligns = c.attrs.get("align_corners", false);
  const double centre = c.attrs.get("half_pixel_centers", false) ? 0.5 : 0;
  Output x = is_linear ? as_real(as_images(c[0])) : as_images(c[0]);
  for (const int axis : {2, 1}) {
    const Output count = strided_slice(c[1], {{.at = axis - 1}}), size = as_real(dim(x, axis)),
                 last = size - 1;
    const Output plain = size / as_real(count);
    const Output scale =
        aligns ? select(greater(count, 1), last / maximum(as_real(count) - 1, 1), plain) : plain;
    const Output places = (as_real(range(c.graph, 0, count)) + centre) * scale - (is_linear ? centre : 0);
    const auto pick = [&](const Output& chosen) { return gather(x, pixel_at(chosen, last), axis); };
    x = is_linear ? blend(pick(floor(places)), pick(ceil(places)),
                          with_trailing_axes(places - floor(places), 3 - axis))
                  : pick(floor(aligns ? places + 0.5 : places));
  }
  return {x};
}

Outputs crop_and_resize(const Call& c) {
  const Output images = as_real(as_images(c[0])), height = dim(images, 1), width = dim(images, 2);
  const Outputs corners = split(reshape(c[1], {-1, 4}), 4, 1);
  // [boxes, rows, 1] and [boxes, 1, columns].
  const auto places_along = [&](int axis, const Output& last) {
    const Output count = strided_slice(c[3], {{.at = axis}}), &first = corners[axis],
                 &end = corners[2 + axis];
    const Output step = (end - first) * last / maximum(as_real(count) - 1, 1);
    const Output spread = first * last + as_real(range(c.graph, 0, count)) * step;
    return expand_dims(select(greater(count, 1), spread, (first + end) * 0.5 * last), 2 - axis);
  };
  const Output bottom = as_real(height) - 1, right = as_real(width) - 1;
  const Output y = places_along(0, bottom), x = places_along(1, right);
  const Output pixels = reshape(images, {-1, dim(images, 3)}), top_rows = reshape(c[2], {-1, 1, 1}) * height;
  const auto pick = [&](const Output& row, const Output& column) {
    return gather(pixels, (top_rows + pixel_at(row, bottom)) * width + pixel_at(column, right));
  };
  const auto across = [&](const Output& row) {
    return blend(pick(row, floor(x)), pick(row, ceil(x)), expand_dims(x - floor(x), 3));
  };
  const Output crops = c.attrs.get<std::string>("method", "bilinear") == "nearest"
                           ? pick(floor(y + 0.5), floor(x + 0.5))
                           : blend(across(floor(y)), across(ceil(y)), expand_dims(y - floor(y), 3));
  return {select(expand_dims(logical_and(is_within(y, bottom), is_within(x, right)), 3), crops,
                 c.attrs.get("extrapolation_value", 0.0))};
}

}  // namespace

Family sampling_lowerings() {
  return {
      {"ResizeBilinear", resize_images},
      {"ResizeNearestNeighbor", resize_images},
      {"CropAndResize", crop_and_resize},
  };
}

}  // namespace gradweave::tf
