// QuantizeLinear and DequantizeLinear, from the arithmetic that stands for them.
#include "graph/onnx/export/composites.h"

namespace gradweave::onnx {
namespace {

std::optional<double> number_in(const ModelWriter& w, const Output& tensor) {
  const Tensor value = tensor && tensor.shape().rank() == 0 ? w.value_of(tensor) : Tensor();
  return value ? std::optional(value.item<double>()) : std::nullopt;
}

bool are_levels(const Tensor& numbers, DType byte) {
  return numbers && numbers.cast(byte).to_vector<double>() == numbers.to_vector<double>();
}

AllWritten write_quantize(ModelWriter& w, const Node& cast) {
  const DType dtype = cast.output().dtype();
  Output levels = cast.input(0);
  // QuantizeLinear saturates by itself.
  if (number_in(w, operand(levels, "Maximum", 1)) == lowest_level(dtype))
    levels = operand(levels, "Maximum", 0);
  if (number_in(w, operand(levels, "Minimum", 1)) == lowest_level(dtype) + 255)
    levels = operand(levels, "Minimum", 0);
  const Output shift = operand(levels, "AddV2", 1),
               scaled = operand(shift ? operand(levels, "AddV2", 0) : levels, "Round", 0);
  const std::optional<double> scale = number_in(w, operand(scaled, "RealDiv", 1)),
                              zero = shift ? number_in(w, shift) : 0;
  if (!scale || !zero || levels.dtype() != DType::float32 || !are_levels(Tensor::scalar(*zero), dtype))
    return {};
  const Written x = w.as_it_lies(operand(scaled, "RealDiv", 0));
  return {
      {w.add("QuantizeLinear", {x.name, w.number(*scale, DType::float32), w.number(*zero, dtype)}), x.order}};
}

AllWritten write_dequantize(ModelWriter& w, const Node& product) {
  const Output centred = product.input(0), shift = operand(centred, "Sub", 1);
  const Output levels = operand(shift ? operand(centred, "Sub", 0) : centred, "Cast", 0);
  const Tensor scales = w.value_of(product.input(1));
  if (!levels || !is_byte(levels.dtype()) || !scales || scales.dtype() != DType::float32) return {};
  const Tensor zeros = shift ? w.value_of(shift) : Tensor(levels.dtype(), scales.shape());
  if (!are_levels(zeros, levels.dtype()) || zeros.shape() != scales.shape() ||
      scales.shape().rank() > std::max(levels.shape().rank(), 0))
    return {};

  const Written x = w.as_it_lies(levels);
  Attrs attrs;
  if (scales.size() > 1) {
    const Dims& dims = scales.shape().dims();
    const auto axis = static_cast<int>(std::ranges::find(dims, scales.size()) - dims.end());
    if (axis == 0 || levels.shape()[axis] != scales.size()) return {};
    attrs.set("axis", x.place_of(levels.shape().rank() + axis));
  }
  const Shape shape = scales.size() > 1 ? Shape{scales.size()} : Shape{};
  return {{w.add("DequantizeLinear",
                 {x.name, w.constant(scales.reshape(shape)),
                  w.constant(zeros.cast(levels.dtype()).reshape(shape))},
                 attrs),
           x.order}};
}

}  // namespace

AllWritten write_quantization(ModelWriter& writer, const Node& node) {
  if (node.type() == "Cast" && is_byte(node.output().dtype())) return write_quantize(writer, node);
  return node.type() == "Mul" ? write_dequantize(writer, node) : AllWritten();
}

}  // namespace gradweave::onnx
