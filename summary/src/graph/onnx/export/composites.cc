#include <cmath>
#include <numbers>

#include "graph/onnx/export/composites.h"

namespace gradweave::onnx {
namespace {

bool is_number(ModelWriter& w, const Output& tensor, double number) {
  return tensor && tensor.shape().rank() == 0 && w.value_of(tensor) &&
         std::abs(w.value_of(tensor).item<double>() - number) < 1e-7;
}

/// What `mean` is the mean of, if that is along the last axis, which it keeps.
Output averaged_rows(ModelWriter& w, const Output& mean) {
  const Output x = operand(mean, "Mean", 0);
  if (!x || !mean.node().attrs().get("keep_dims", false) || !w.value_of(mean.node().input(1))) return {};
  const Dims axes = w.numbers_of(mean.node().input(1));
  return axes == Dims{-1} || axes == Dims{x.shape().rank() - 1} ? x : Output();
}

AllWritten write_layer_norm(ModelWriter& w, const Output& result) {
  const Output scaled = operand(result, "AddV2", 0), standard = operand(scaled, "Mul", 0),
               centred = operand(standard, "Mul", 0);
  const Output shifted = operand(operand(standard, "Mul", 1), "Rsqrt", 0),
               epsilon = operand(shifted, "AddV2", 1), x = operand(centred, "Sub", 0);
  if (!x || !epsilon || averaged_rows(w, operand(centred, "Sub", 1)) != x || epsilon.shape().rank() != 0 ||
      !w.value_of(epsilon) || operand(averaged_rows(w, operand(shifted, "AddV2", 0)), "Square", 0) != centred)
    return {};
  const Output scale = scaled.node().input(1), offset = result.node().input(1);
  if (x.shape()[-1] == any || scale.shape() != Shape{x.shape()[-1]} || offset.shape() != scale.shape())
    return {};
  return {w.add("LayerNormalization", {w.in_order(x), w.in_order(scale), w.in_order(offset)},
                {{"epsilon", w.value_of(epsilon).item<double>()}})};
}

AllWritten write_gelu(ModelWriter& w, const Output& result) {
  const Output x = operand(result, "Mul", 0), share = operand(result, "Mul", 1),
               half = operand(share, "AddV2", 0);
  const Output argument = operand(operand(half, "Mul", 1), "Erf", 0);
  if (!x || operand(argument, "Mul", 0) != x ||
      !is_number(w, operand(argument, "Mul", 1), std::numbers::sqrt2 / 2) ||
      !is_number(w, operand(half, "Mul", 0), 0.5) || !is_number(w, operand(share, "AddV2", 1), 0.5))
    return {};
  const Written given = w.as_it_lies(x);
  const std::string error =
      w.add("Erf", {w.add("Div", {given.name, w.number(std::numbers::sqrt2, x.dtype())})});
  const std::string twice = w.add("Mul", {given.name, w.add("Add", {error, w.number(1, x.dtype())})});
  return {{w.add("Mul", {twice, w.number(0.5, x.dtype())}), given.order}};
}

}  // namespace

AllWritten write_composite(ModelWriter& writer, const Node& node) {
  if (AllWritten states = write_lstm(writer, node); !states.empty()) return states;
  if (AllWritten converted = write_quantization(writer, node); !converted.empty()) return converted;
  if (node.type() == "Mul") return write_gelu(writer, node.output());
  return node.type() == "AddV2" ? write_layer_norm(writer, node.output()) : AllWritten();
}

}  // namespace gradweave::onnx
