#pragma once

#include <gradweave/core/graph.h>

namespace gradweave::summary {

/// The graph's layers as the JSON of a Keras 3 model, which TensorBoard draws as the conceptual graph. It is
/// "" for a graph without layers.
std::string layer_diagram(const Graph& graph);

}  // namespace gradweave::summary
