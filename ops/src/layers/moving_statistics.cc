#include "ops/moving_statistics.h"

#include "ops/identity.h"

namespace gradweave {
namespace {

/// The node that measures a batch, if only a little arithmetic lies between it and `value`.
Node source_of_statistic(const Output& value) {
  constexpr size_t most_nodes = 32;
  std::vector<Node> nearest{value.node()};
  for (size_t next = 0; next < std::min(nearest.size(), most_nodes); ++next) {
    Node node = nearest[next];
    if (is_op(node, {"FusedBatchNormV3", "Mean"})) return node;
    if (!is_op(node,
               {"Mul", "Sub", "Add", "AddV2", "StopGradient", "Identity", "Squeeze", "Reshape", "Cast"}))
      continue;
    for (const Output& input : node.inputs()) {
      if (is_floating(input.dtype())) nearest.push_back(input.node());
    }
  }
  return {};
}

}  // namespace

std::string gamma_of_statistic(std::string_view key) {
  for (const std::string_view name : {"/moving_mean", "/moving_variance"}) {
    if (key.ends_with(name)) return std::string(key.substr(0, key.size() - name.size())) + "/gamma";
  }
  return "";
}

std::vector<StatisticUpdate> statistic_updates(const Graph& graph) {
  std::vector<StatisticUpdate> updates;
  for (const Node& node : graph.nodes()) {
    if (!node.attrs().contains(moving_statistic_attr) || !is_op(node, {"AssignSub", "Assign"})) continue;
    if (const Node source = source_of_statistic(node.input(1)))
      updates.push_back({node, gamma_of_statistic(node.input(0).node().name()), source});
  }
  return updates;
}

}  // namespace gradweave
