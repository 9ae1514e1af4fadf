#include "ops/moving_statistics.h"

#include <gradweave/core/graph.h>
#include <gradweave/ops/table.h>

namespace gradweave {
namespace {

// TensorFlow carries attributes that begin with an underscore along without asking what they mean.
constexpr const char* parameter_attr = "_trained_with";
constexpr const char* source_attr = "_statistics_of";

/// By node id: whether any of `outputs` depends on it.
std::vector<bool> mark_needed(const std::vector<Node>& nodes, const std::vector<Output>& outputs) {
  std::vector<bool> needed(nodes.size());
  for (const Output& output : outputs) needed[output.node().id()] = true;
  for (size_t id = nodes.size(); id-- > 0;) {
    if (!needed[id]) continue;
    for (const Output& input : nodes[id].inputs()) needed[input.node().id()] = true;
  }
  return needed;
}

}  // namespace

void tie_statistics(const std::vector<Node>& updates, const Variable& parameter, const Output& statistic) {
  const Node source =
      statistic.node().type() == "StopGradient" ? statistic.node().input(0).node() : statistic.node();
  const Graph graph = parameter.graph();
  const Scope after = graph.control_dependencies(updates);
  graph.add(builtin_op("NoOp"), {}, {{parameter_attr, parameter.key()}, {source_attr, source.name()}},
            "update");
}

std::vector<Node> statistics_updates(const std::set<std::string>& keys,
                                     const std::vector<Output>& gradients) {
  const Graph graph = gradients.at(0).graph();
  const std::vector<Node> nodes = graph.nodes();
  std::vector<bool> needed;
  std::vector<Node> updates;
  for (const Node& node : nodes) {
    if (!node.attrs().contains(parameter_attr)) continue;
    if (!keys.contains(node.attrs().get<std::string>(parameter_attr))) continue;
    if (needed.empty()) needed = mark_needed(nodes, gradients);
    if (needed[graph.node(node.attrs().get<std::string>(source_attr)).id()]) updates.push_back(node);
  }
  return updates;
}

}  // namespace gradweave
