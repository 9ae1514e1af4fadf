// The definitions behind sources.h, and the part of Graph that only importers need.
#pragma once

#include <gradweave/core/graph.h>
#include <gradweave/core/op.h>

namespace gradweave {

/// Placeholder, PlaceholderWithDefault, Const, VariableV2, Assign, Identity and NoOp.
std::span<const OpDef* const> structural_ops();

/// A shape rule: one output like input 0, its value included.
std::vector<TensorInfo> infer_view(const OpContext& context);
/// A gradient: that of output 0, unchanged.
Output pass_gradient(const GradientContext& context);

/// On an unsupported node of a type that we do have: why our op refused it.
inline constexpr std::string_view refusal_attr = "_refusal";

/// All that is known of a tensor as the graph is built.
const TensorInfo& info_of(const Output& tensor);
/// Whether that input's value decides a shape.
bool decides_shape(const Node& node, int input);
/// The control dependencies that are open.
std::vector<Node> open_control_inputs(const Graph& graph);
/// A hash of the written names that lead to a tensor. It keys the random streams of all that follows.
uint64_t lineage_of(const Output& tensor);
/// For the nodes that are added from now on.
void set_lineage(const Output& tensor, uint64_t lineage);
/// The aliases of the graph's tensors, sorted.
std::vector<NamedTensor> aliases_of(const Graph& graph);

struct ImportedVariable {
  /// The VariableV2 node.
  Node storage;
  /// What the Variable is as an Output: usually `<key>/read`, but the storage's own output will do.
  Output read;
  /// May be no node. It runs only when asked for: reading the variable before it has a value is an error.
  Node initializer;
  bool trainable = true;
};

/// Makes existing nodes known to `Graph::variables`.
Variable declare_variable(const ImportedVariable& variable);

}  // namespace gradweave
