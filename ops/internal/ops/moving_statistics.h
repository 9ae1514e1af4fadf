// How an optimizer finds the moving statistics that go with its step. The link is kept in the graph, so it
// needs no registry.
#pragma once

#include <gradweave/core/graph.h>

namespace gradweave {

/// On the writes that optimizers see to. The importer also finds them in TensorFlow's graphs.
inline constexpr const char* moving_statistic_attr = "_gradweave_moving_statistic";

struct StatisticUpdate {
  Node write;
  /// The key of its layer's scale.
  std::string gamma;
  /// The node that measures the batch.
  Node source;
};

/// The key of the `gamma` that goes with this variable, if its name is that of a moving statistic; else "".
std::string gamma_of_statistic(std::string_view key);

/// All of the graph's, in order of creation.
std::vector<StatisticUpdate> statistic_updates(const Graph& graph);

}  // namespace gradweave
