// Fourier transforms, as products in float64, and their windows. The last axis has a real part and perhaps an
// imaginary one.
#include <numbers>

#include "graph/onnx/dtypes.h"
#include "graph/onnx/lowerings/families.h"

namespace gradweave::onnx {
namespace {

constexpr double turn = 2 * std::numbers::pi;

/// Along the last axis but one. The signal is cut or filled up to `length`.
Output fourier_transform(const Output& signal, const Output& length, bool is_inverse, bool is_onesided) {
  const Output half = floor_divide(length, 2) + 1, x = cast(signal, DType::float64);
  const Output given = minimum(size_at(x, -2), is_onesided && is_inverse ? half : length);
  const Output places = count_to(given, 1), real_length = cast(length, DType::float64);
  const Output angles =
      cast(floor_mod(places * count_to(is_onesided && !is_inverse ? half : length), length), DType::float64) *
      ((is_inverse ? turn : -turn) / real_length);
  Output weights = is_inverse ? 1 / real_length : Operand(1).like(x);
  // Each of these stands for its mirror image too.
  if (is_onesided && is_inverse)
    weights = select(equal(floor_mod(2 * places, length), 0), weights, 2 * weights);
  const Output cosines = cos(angles) * weights, sines = sin(angles) * weights;
  const Outputs parts = unstack(part_along(x, -2, 0, given), -1);
  if (parts.empty() || parts.size() > 2) fail("the last axis of {} must have size 1 or 2", x.shape());
  Outputs result{matrix_product(parts[0], cosines), matrix_product(parts[0], sines)};
  if (parts.size() == 2)
    result = {result[0] - matrix_product(parts[1], sines), result[1] + matrix_product(parts[1], cosines)};
  if (is_onesided && is_inverse) result.pop_back();
  return cast(stack(result, -1), signal.dtype());
}

Results transform_axis(Call& c) {
  const int rank = rank_of(c[0]);
  const Output given = c.has(2) ? as_scalar(c[2]) : whole(c.graph, c.integer("axis", c.opset < 20 ? 1 : -2));
  const Output axis = from_end(given, whole(c.graph, rank)), last = whole(c.graph, rank - 2);
  const Output order = spread(stack({last, axis}), stack({axis, last}), wholes(c.graph, count_from(0, rank)));
  Dims dims(rank, any);
  dims.back() = known_size(c[0], -1);
  const Output x = ensure_shape(transpose(c[0], order), Shape(dims)), size = size_at(x, -2);
  const bool is_inverse = c.flag("inverse"), is_onesided = c.flag("onesided");
  const Output length = c.has(1)                    ? as_number(c[1], DType::int64)
                        : is_inverse && is_onesided ? 2 * (size - 1)
                                                    : size;
  return transpose(fourier_transform(x, length, is_inverse, is_onesided), order);
}

Results transform_frames(Call& c) {
  const Output x = rank_of(c[0]) == 2 ? expand_dims(c[0], -1) : c[0], step = as_number(c[1], DType::int64);
  const Output length = c.has(3) ? as_number(c[3], DType::int64) : size_at(c[2], 0);
  const Output frames =
      gather(x, count_to(floor_divide(size_at(x, 1) - length, step) + 1, 1) * step + count_to(length), 1);
  return fourier_transform(c.has(2) ? frames * expand_dims(c[2], 1) : frames, length, false,
                           c.flag("onesided", true));
}

Results cosine_window(Call& c, double constant, double first, double second) {
  const Output size = as_number(c[0], DType::int64);
  const Output angles = cast(count_to(size), DType::float64) *
                        (turn / cast(c.flag("periodic", true) ? size : size - 1, DType::float64));
  return cast(constant - first * cos(angles) + second * cos(2 * angles),
              widened(dtype_numbered(c.integer("output_datatype", 1))));
}

}  // namespace

Family signal_lowerings() {
  return {
      {"DFT", transform_axis},
      {"STFT", transform_frames},
      {"HannWindow", [](Call& c) -> Results { return cosine_window(c, 0.5, 0.5, 0); }},
      {"HammingWindow", [](Call& c) -> Results { return cosine_window(c, 25.0 / 46, 21.0 / 46, 0); }},
      {"BlackmanWindow", [](Call& c) -> Results { return cosine_window(c, 0.42, 0.5, 0.08); }},
  };
}

}  // namespace gradweave::onnx
