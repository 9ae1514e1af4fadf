#include "fusion/integer/dequantized.h"

#include <cmath>

#include "compute/gemm/gemm.h"
#include "support/window.h"

namespace gradweave {
namespace {

using plan::Step;
using plan::Value;

/// A large constant's cast is not folded.
Tensor known_zeros(const Value& zero) {
  const bool is_widened = is_op(*zero.step, "Cast") && is_byte(zero.step->inputs[0].dtype());
  return is_widened ? zero.step->inputs[0].constant() : zero.constant();
}

/// The stride of the one axis of `to` along which `shape` varies.
std::optional<int64_t> stride_within(const Shape& shape, const Shape& to) {
  for (int axis = -1; axis >= -shape.rank() && shape.size() > 1; --axis) {
    if (shape[axis] == shape.size()) return count_between(to, to.rank() + axis + 1, to.rank());
  }
  return shape.size() == 1 ? std::optional<int64_t>(1) : std::nullopt;
}

std::optional<int64_t> stride_after(const Step& transpose, int64_t stride, int64_t size) {
  if (size == 1) return 1;
  const Shape &from = transpose.inputs[0].shape, &to = transpose.outputs[0].shape;
  for (int place = 0; const int axis : order_of(transpose)) {
    ++place;
    if (from[axis] == size && count_between(from, axis + 1, from.rank()) == stride)
      return count_between(to, place, to.rank());
  }
  return std::nullopt;
}

}  // namespace

bool holds_levels(const Value& zero, DType byte) {
  if (is_op(*zero.step, "Cast") && zero.step->inputs[0].dtype() == byte) return true;
  return known_zeros(zero) && std::ranges::all_of(known_zeros(zero).to_vector<double>(), [&](double level) {
           return level == std::round(level) && level >= lowest_level(byte) &&
                  level <= lowest_level(byte) + 255;
         });
}

std::optional<double> known_number(const Value& value) {
  if (value.shape.size() != 1 || !is_floating(value.dtype()) || !value.constant()) return std::nullopt;
  return value.constant().to_vector<double>()[0];
}

Value as_float32(plan::Rewriter& rewriter, const Value& value) {
  return value.dtype() == DType::float32 ? value
                                         : add_op(rewriter, "Cast", {value}, {{"DstT", DType::float32}});
}

std::optional<Dequantized> Dequantized::of(const Value& value) {
  if (!is_floating(value.dtype()) || value.shape.size() == 0) return std::nullopt;
  Dequantized found{.centred = value, .shape = value.shape};
  constexpr size_t most_transposes = 4;
  for (; is_op(*found.centred.step, "Transpose") && found.transposes.size() < most_transposes;
       found.centred = Value(found.centred.step->inputs[0]))
    found.transposes.insert(found.transposes.begin(), found.centred.step);

  std::optional<int64_t> stride = 1;
  if (const Step& scaled = *found.centred.step; is_op(scaled, "Mul")) {
    found.centred = scaled.inputs[0];
    found.scale = scaled.inputs[1];
    stride = stride_within(found.scale.shape, scaled.outputs[0].shape);
    for (const Step* transpose : found.transposes) {
      if (stride) stride = stride_after(*transpose, *stride, found.scale.shape.size());
    }
  }
  const Step* cast = found.centred.step;
  if (is_op(*cast, "Sub")) {
    found.zero = cast->inputs[1];
    cast = cast->inputs[0].step;
  }
  if (!stride || !is_op(*cast, "Cast")) return std::nullopt;
  found.levels = cast->inputs[0];
  found.scale_stride = *stride;
  if (!is_byte(found.levels.dtype()) || found.levels.shape.size() != value.shape.size() ||
      (found.zero && !holds_levels(found.zero, found.levels.dtype())))
    return std::nullopt;
  return found;
}

Value Dequantized::arranged(plan::Rewriter& rewriter, Value inner) const {
  for (const Step* transpose : transposes)
    inner = add_op(rewriter, "Transpose", {inner.as(transpose->inputs[0].shape), transpose->inputs[1]});
  return inner.as(shape);
}

bool Dequantized::fits_signed_bytes() const {
  const double middle = lowest_level(levels.dtype()) + 128;
  if (!zero) return middle == 0;
  return known_zeros(zero) && std::ranges::all_of(known_zeros(zero).to_vector<double>(),
                                                  [&](double level) { return level == middle; });
}

std::optional<IntegerOperands> IntegerOperands::of(const Step& step) {
  const bool multiplies = is_product(step);
  if ((!multiplies && !is_op(step, "Conv2D") && !is_op(step, "DepthwiseConv2dNative")) ||
      !step.inputs[1].is_steady() || step.outputs[0].shape.size() == 0)
    return std::nullopt;
  const std::optional<Dequantized> weights = Dequantized::of(step.inputs[1]);
  const std::optional<Dequantized> x = weights ? Dequantized::of(step.inputs[0]) : std::nullopt;
  if (!x || !x->is_per_tensor()) return std::nullopt;

  const int64_t columns = step.outputs[0].shape[-1], depth = weights->shape.size() / columns;
  const MatMulOptions flips = multiplies ? transposes(step.type, *step.attrs) : MatMulOptions();
  if (depth > kernels::deepest_integer_product || flips.transpose_a ||
      (multiplies && batch_shape(weights->shape).size() > 1))
    return std::nullopt;
  if (!multiplies) {
    const Convolution shape({step.type, *step.attrs, step.input_infos(), step.outputs});
    constexpr int64_t most_exact_taps = 256;
    if (shape.groups > 1 &&
        (shape.groups != columns || shape.group_channels() > 1 || depth > most_exact_taps))
      return std::nullopt;
  }
  // The scales must not vary along the depth.
  const int64_t scales = weights->scale ? weights->scale.shape.size() : 1;
  const int64_t column_stride = flips.transpose_b && scales > 1 ? depth : 1,
                shared = weights->scale_stride / column_stride;
  if (weights->scale_stride % column_stride != 0 || columns % (shared * scales) != 0) return std::nullopt;
  return IntegerOperands{*x, *weights, columns, flips.transpose_b, shared};
}

}  // namespace gradweave
