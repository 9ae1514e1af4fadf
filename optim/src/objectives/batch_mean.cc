#include "objectives/batch_mean.h"

#include "core/ancestors.h"
#include "ops/identity.h"

namespace gradweave {
namespace {

/// How a tensor depends on a batch.
enum class Extent { constant, on_size, on_each_row, sum_of_rows, mean_of_rows, on_all_rows };

bool reduces_rows(const Node& node) {
  if (!is_op(node, {"Sum", "Mean", "Prod", "Max", "Min", "All", "Any", "ArgMax", "ArgMin", "L2Loss"}))
    return false;
  const Tensor axes = node.input_count() > 1 ? node.input(1).known_value() : Tensor();
  const int rank = node.input(0).shape().rank();
  return !axes ||
         std::ranges::any_of(axes.to_vector<int>(), [&](int axis) { return axis == 0 || axis == -rank; });
}

Extent extent_from(const Node& node, const std::vector<Extent>& inputs) {
  const Extent widest = inputs.empty() ? Extent::constant : std::ranges::max(inputs);
  if (widest <= Extent::on_size) return widest;
  if (is_op(node, {"Shape", "ShapeN", "Size", "ZerosLike", "OnesLike"})) return Extent::on_size;
  if (widest == Extent::on_each_row) {
    return !reduces_rows(node)     ? widest
           : is_op(node, {"Mean"}) ? Extent::mean_of_rows
           : is_op(node, {"Sum"})  ? Extent::sum_of_rows
                                   : Extent::on_all_rows;
  }
  if (is_op(node,
            {"Identity", "StopGradient", "Cast", "Reshape", "Squeeze", "ExpandDims", "Neg", "Sum", "Mean"}))
    return inputs[0];
  const auto only = [&](Extent other) {
    return std::ranges::all_of(inputs,
                               [&](Extent input) { return input == other || input == Extent::constant; });
  };
  const bool is_scaled = (is_op(node, {"Mul"}) && inputs[0] == Extent::constant) ||
                         (is_op(node, {"Mul", "RealDiv"}) && inputs[1] == Extent::constant);
  if (is_scaled || (is_op(node, {"Add", "AddV2", "AddN", "Sub"}) && only(widest))) return widest;
  const bool is_mean =
      is_op(node, {"RealDiv"}) && inputs[0] == Extent::sum_of_rows && inputs[1] == Extent::on_size;
  return is_mean ? Extent::mean_of_rows : Extent::on_all_rows;
}

}  // namespace

bool adds_up_over_batches(const Output& values, const Output& predictions, const Output& targets) {
  std::vector<Extent> known(values.node().id() + 1, Extent::constant);
  for (const Node& node : ancestors({values.node()})) {
    std::vector<Extent> inputs;
    for (const Output& input : node.inputs()) inputs.push_back(known[input.node().id()]);
    const bool is_given =
        node == predictions.node() || node == targets.node() || node.op().kind == OpKind::placeholder;
    known[node.id()] = is_given ? Extent::on_each_row : extent_from(node, inputs);
  }
  return known.back() != Extent::sum_of_rows && known.back() != Extent::on_all_rows;
}

}  // namespace gradweave
