// Finds the loop of the LSTM layer.
#include "core/arithmetic.h"
#include "core/control.h"
#include "graph/onnx/export/composites.h"

namespace gradweave::onnx {
namespace {

Output plain_product_factor(const Output& product, int input) {
  for (const char* flag : {"transpose_a", "transpose_b", "adj_x", "adj_y"}) {
    if (product && product.node().attrs().get(flag, false)) return {};
  }
  return operand(product, product && product.shape().rank() == 2 ? "MatMul" : "BatchMatMulV2", input);
}

/// The recurrent weights, if the step takes the `given` output, cell and input to the `next` output and cell.
Output weights_of_step(ModelWriter& w, std::span<const Output> given, std::span<const Output> next) {
  const Output output_gate = operand(operand(next[0], "Mul", 0), "Sigmoid", 0);
  const Output sums = operand(output_gate, "Split", 1), fed_back = operand(sums, "AddV2", 1);
  if (!fed_back || operand(operand(next[0], "Mul", 1), "Tanh", 0) != next[1] ||
      output_gate.node().output_count() != 4 || output_gate.index() != 3 || sums.shape().rank() != 2 ||
      !w.value_of(output_gate.node().input(0)) || w.numbers_of(output_gate.node().input(0)) != Dims{1})
    return {};
  const Outputs gates = output_gate.node().outputs();
  const Output kept = operand(next[1], "AddV2", 0), added = operand(next[1], "AddV2", 1);
  const bool matches = operand(operand(added, "Mul", 0), "Sigmoid", 0) == gates[0] &&
                       operand(operand(kept, "Mul", 0), "Sigmoid", 0) == gates[1] &&
                       operand(operand(added, "Mul", 1), "Tanh", 0) == gates[2] &&
                       operand(kept, "Mul", 1) == given[1] && operand(sums, "AddV2", 0) == given[2] &&
                       plain_product_factor(fed_back, 0) == given[0];
  return matches ? fed_back.node().input(1) : Output();
}

/// From [rows, 4 * units] in our order of the gates to ONNX's [1, 4 * units, rows]: input, output, forget,
/// candidate.
Tensor by_gate(const Tensor& weights, int64_t units) {
  const int64_t rows = weights.size() / (4 * units);
  Tensor result(DType::float32, {1, 4 * units, rows});
  float* next = result.values<float>().data();
  for (const int64_t gate : {0, 3, 1, 2}) {
    for (int64_t column = gate * units; column < (gate + 1) * units; ++column) {
      for (int64_t row = 0; row < rows; ++row) *next++ = weights.values<float>()[row * 4 * units + column];
    }
  }
  return result;
}

}  // namespace

AllWritten write_lstm(ModelWriter& w, const Node& node) {
  if (!is_op(node, {"Loop"})) return {};
  const Outputs inputs = node.inputs();
  const ControlLayout layout(node.type(), node.attrs(), inputs.size());
  const auto is_true = [&](size_t input) { return known_number(inputs[input]) == 1; };
  if (layout.state_count() != 2 || layout.captures != layout.sequences + 1 ||
      layout.saved != layout.results + 4 || !is_true(1) || !is_true(layout.results) ||
      inputs[layout.results + 3] != inputs[layout.results + 1] || node.output().dtype() != DType::float32)
    return {};
  const Output weights = weights_of_step(w, std::span(inputs).subspan(layout.arguments),
                                         std::span(inputs).subspan(layout.results + 1));
  const Output biased = inputs[layout.sequences], product = operand(biased, "BiasAdd", 0);
  const Output x = plain_product_factor(product, 0);
  if (!weights || !x || x.shape().rank() != 3) return {};
  const Tensor kernel = w.value_of(product.node().input(1)), recurrent = w.value_of(weights),
               bias = w.value_of(biased.node().input(1));
  if (!kernel || !recurrent || !bias || kernel.size() == 0 || recurrent.size() == 0) return {};
  const int64_t units = recurrent.shape()[0];
  if (kernel.shape().rank() != 2 || kernel.shape()[1] != 4 * units || recurrent.shape()[1] != 4 * units)
    return {};
  Tensor biases(DType::float32, {1, 8 * units});
  copy_elements(DType::float32, by_gate(bias, units).data(), biases.data(), 4 * units);

  // Zeros are the default.
  const auto initial = [&](size_t state) -> std::string {
    const Output &given = inputs[layout.states + state], filling = operand(given, "Fill", 1);
    return filling && known_number(filling) == 0 ? "" : w.add("Unsqueeze", {w.in_order(given), w.list({0})});
  };
  const std::string direction = node.attrs().get("reverse", false) ? "reverse" : "forward";
  const pb::NodeProto& lstm =
      w.add_node("LSTM",
                 {w.in_order(x), w.constant(by_gate(kernel, units)), w.constant(by_gate(recurrent, units)),
                  w.constant(biases), "", initial(0), initial(1)},
                 {{"hidden_size", units}, {"direction", direction}}, 3);
  return {w.add("Squeeze", {lstm.output(1), w.list({0})}), w.add("Squeeze", {lstm.output(2), w.list({0})}),
          w.add("Squeeze", {lstm.output(0), w.list({1})})};
}

}  // namespace gradweave::onnx
