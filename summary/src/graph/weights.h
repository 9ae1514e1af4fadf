// Which constants of a frozen model were trained.
#pragma once

#include <gradweave/core/sources.h>
#include <gradweave/summary/checkpoint.h>

namespace gradweave {

/// By node id. docs/onnx.md has the rule.
std::vector<bool> find_weights(const Graph& graph);

/// Starts a variable at the value, which it shares.
Initializer starting_at(const Tensor& value);
inline Initializer starting_at(const Node& constant) {
  return starting_at(constant.attrs().get<Tensor>("value"));
}

/// The same model with a variable for each weight.
Graph thaw(const Graph& graph);

/// The same model with the checkpoint's values for the constants that it names.
Graph with_weights(const Graph& graph, const Checkpoint& checkpoint);

}  // namespace gradweave
