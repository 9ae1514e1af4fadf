// What importers, exporters and copies all ask of nodes.
#pragma once

#include <gradweave/core/graph.h>
#include <gradweave/ops/table.h>

#include "core/control.h"
#include "ops/identity.h"

namespace gradweave {

inline std::vector<Output> tensors_in(const std::vector<NamedTensor>& list) {
  std::vector<Output> tensors;
  for (const NamedTensor& named : list) tensors.push_back(named.tensor);
  return tensors;
}

inline std::vector<Node> nodes_of(const std::vector<Output>& tensors) {
  std::vector<Node> nodes;
  for (const Output& tensor : tensors) nodes.push_back(tensor.node());
  return nodes;
}

/// Like `constant`, but it shares the value, which nobody may change afterwards.
inline Output shared_constant(const Graph& graph, const Tensor& value, std::string_view name = {}) {
  return graph.add(builtin_op("Const"), {}, {{"dtype", value.dtype()}, {"value", value}}, name).output();
}

/// An input of the node that gives `result`, if that is of this type; else no tensor.
inline Output operand(const Output& result, std::string_view type, int input) {
  return result && is_op(result.node(), {type}) ? result.node().input(input) : Output();
}

/// The inputs, without those of a loop or a branch that lie in its bodies.
inline std::vector<Output> outer_inputs(const Node& node) {
  std::vector<Output> inputs = node.inputs();
  if (node.op().kind == OpKind::control)
    inputs.resize(ControlLayout(node.type(), node.attrs(), inputs.size()).arguments);
  return inputs;
}

/// Whether its results are constant if its inputs are.
inline bool is_foldable(const Node& node) {
  const OpKind kind = node.op().kind;
  return kind == OpKind::pure || kind == OpKind::rearranges || kind == OpKind::view;
}

}  // namespace gradweave
