// Finds the steps that the LSTM layer writes out.
#include "core/arithmetic.h"
#include "graph/onnx/export/composites.h"

namespace gradweave::onnx {
namespace {

/// One step, read back from its hidden state. The first has no earlier states.
struct LstmStep {
  static std::optional<LstmStep> of(ModelWriter& w, const Output& hidden) {
    const Output output_gate = operand(operand(hidden, "Mul", 0), "Sigmoid", 0);
    LstmStep step{operand(operand(hidden, "Mul", 1), "Tanh", 0)};
    const Output sums = operand(output_gate, "Split", 1);
    if (!step.cell || !sums || output_gate.node().output_count() != 4 || output_gate.index() != 3 ||
        sums.shape().rank() != 2 || !w.value_of(output_gate.node().input(0)) ||
        w.numbers_of(output_gate.node().input(0)) != Dims{1})
      return std::nullopt;
    const Outputs gates = output_gate.node().outputs();
    const Output kept = operand(step.cell, "AddV2", 0),
                 added = kept ? operand(step.cell, "AddV2", 1) : step.cell;
    if (operand(operand(added, "Mul", 0), "Sigmoid", 0) != gates[0] ||
        operand(operand(added, "Mul", 1), "Tanh", 0) != gates[2])
      return std::nullopt;
    step.projected = kept ? operand(sums, "AddV2", 0) : sums;
    if (kept) {
      const Output fed_back = operand(sums, "AddV2", 1);
      if (operand(operand(kept, "Mul", 0), "Sigmoid", 0) != gates[1] || !is_plain_product(fed_back))
        return std::nullopt;
      step.earlier_cell = kept.node().input(1);
      step.earlier_hidden = fed_back.node().input(0);
      step.weights = fed_back.node().input(1);
    }
    return operand(step.projected, "Unpack", 0) ? std::optional(step) : std::nullopt;
  }

  static bool is_plain_product(const Output& product) {
    return operand(product, "MatMul", 0) && !product.node().attrs().get("transpose_a", false) &&
           !product.node().attrs().get("transpose_b", false);
  }

  Output cell;
  Output projected = {};
  Output earlier_cell = {};
  Output earlier_hidden = {};
  Output weights = {};
};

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
  const bool gives_all = node.type() == "Pack";
  if (gives_all ? node.attrs().get<int64_t>("axis", 0) != 1 : node.type() != "Mul") return {};
  Output hidden = gives_all ? node.inputs().back() : node.output();
  const std::optional<LstmStep> last = LstmStep::of(w, hidden);
  if (!last || !last->weights || hidden.dtype() != DType::float32) return {};
  const Node rows = last->projected.node();
  const int steps = rows.output_count();
  if (rows.attrs().get<int64_t>("axis", 0) != 1 || (gives_all && node.input_count() != steps)) return {};
  Output cell = last->cell;
  for (int place = steps; place-- > 0;) {
    const std::optional<LstmStep> step = LstmStep::of(w, hidden);
    if (!step || step->projected != rows.output(place) || step->cell != cell ||
        (gives_all && node.input(place) != hidden) ||
        step->weights != (place == 0 ? Output() : last->weights))
      return {};
    hidden = step->earlier_hidden;
    cell = step->earlier_cell;
  }

  const Output biased = operand(rows.input(0), "Reshape", 0), product = operand(biased, "BiasAdd", 0);
  if (!LstmStep::is_plain_product(product)) return {};
  const Tensor kernel = w.value_of(product.node().input(1)), recurrent = w.value_of(last->weights),
               bias = w.value_of(biased.node().input(1));
  if (!kernel || !recurrent || !bias || kernel.size() == 0 || recurrent.size() == 0) return {};
  const int64_t units = recurrent.shape()[0];
  if (kernel.shape()[1] != 4 * units || recurrent.shape()[1] != 4 * units) return {};
  Tensor biases(DType::float32, {1, 8 * units});
  copy_elements(DType::float32, by_gate(bias, units).data(), biases.data(), 4 * units);

  const std::string x =
      w.add("Reshape", {w.in_order(product.node().input(0)), w.list({-1, steps, kernel.shape()[0]})});
  const pb::NodeProto& lstm =
      w.add_node("LSTM",
                 {w.add("Transpose", {x}, {{"perm", Dims{1, 0, 2}}}), w.constant(by_gate(kernel, units)),
                  w.constant(by_gate(recurrent, units)), w.constant(biases)},
                 {{"hidden_size", units}}, 2);
  if (gives_all) return {{w.add("Squeeze", {lstm.output(0), w.list({1})}), {1, 0, 2}}};
  return {w.add("Squeeze", {lstm.output(1), w.list({0})})};
}

}  // namespace gradweave::onnx
