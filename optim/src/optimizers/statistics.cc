#include "optimizers/statistics.h"

#include <gradweave/ops.h>
#include <gradweave/ops/table.h>

#include <set>

#include "core/ancestors.h"
#include "core/fail.h"
#include "distributed/combining.h"
#include "ops/moving_statistics.h"

namespace gradweave {
namespace {

/// On the node of `update_statistics`: the keys of its layers' scales.
constexpr const char* updated_layers_attr = "_gradweave_updated_layers";

std::set<std::string> layers_updated_by_hand(const Graph& graph) {
  std::set<std::string> keys;
  for (const Node& node : graph.nodes()) {
    if (!node.attrs().contains(updated_layers_attr)) continue;
    const auto& listed = node.attrs().get<std::vector<std::string>>(updated_layers_attr);
    keys.insert(listed.begin(), listed.end());
  }
  return keys;
}

}  // namespace

std::vector<Node> statistics_trained_by(const std::vector<Gradient>& gradients) {
  const Graph graph = gradients[0].variable.graph();
  const std::vector<StatisticUpdate> updates = statistic_updates(graph);
  if (updates.empty()) return {};
  std::set<std::string> trained;
  std::vector<Node> values;
  for (const auto& [variable, value] : gradients) {
    trained.insert(variable.key());
    values.push_back(value.node());
  }
  const std::vector<bool> is_needed = mark_ancestors(values);
  const std::set<std::string> by_hand = layers_updated_by_hand(graph);
  std::vector<Node> writes;
  for (const StatisticUpdate& update : updates) {
    if (!trained.contains(update.gamma)) continue;
    if (is_needed[update.source.id()]) {
      writes.push_back(update.write);
    } else if (!is_needed[graph.node(update.gamma).id()] && !by_hand.contains(update.gamma)) {
      fail(
          "the gradient of '{}' was summed up or is fed, so this step has no batch by which to move '{}'. "
          "Build update_statistics(loss) before apply_gradients, and run it with each batch",
          update.gamma, update.write.input(0).node().name());
    }
  }
  return writes;
}

std::vector<Output> check_statistics(const std::vector<Node>& writes) {
  std::vector<Output> checks;
  for (const Node& write : writes) {
    checks.push_back(check_numerics(
        write.input(1), fmt::format("the batch would leave '{}' not finite; look for huge values in the data",
                                    write.input(0).node().name())));
  }
  return checks;
}

Node Optimizer::update_statistics(const Output& loss) const {
  const Graph graph = loss.graph();
  const std::vector<bool> is_needed = mark_ancestors({loss.node()});
  std::vector<Node> writes;
  std::vector<std::string> layers;
  for (const StatisticUpdate& update : statistic_updates(graph)) {
    if (!is_needed[update.source.id()]) continue;
    writes.push_back(update.write);
    layers.push_back(update.gamma);
  }
  Attrs attrs;
  if (!layers.empty()) attrs.set(updated_layers_attr, layers);
  const Scope after = graph.control_dependencies(averaged_statistics(world_, writes));
  return graph.add(builtin_op("NoOp"), {}, attrs, "update_statistics");
}

}  // namespace gradweave
