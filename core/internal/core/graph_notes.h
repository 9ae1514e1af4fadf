// What a graph remembers of how it was built, for those who explain it. No run reads any of this.
#pragma once

#include <gradweave/core/graph.h>

#include <optional>

namespace gradweave {

/// An Output that does not keep its graph alive.
struct TensorId {
  explicit TensorId(const Output& tensor) : node(tensor.node().id()), output(tensor.index()) {}
  Output in(const Graph& graph) const;

  int node;
  int output;
};

/// One call of `gradients` that asked about variables.
struct Differentiation {
  TensorId loss;
  /// By the id of a variable's storage; none where the loss does not depend on it.
  std::map<int, std::optional<TensorId>> gradients = {};
};

/// One application of a layer. It made the nodes from `first_node` up to `end_node`.
struct LayerNote {
  std::string scope;
  std::string kind;
  int first_node;
  int end_node;
  bool has_inner_layers;
  bool is_inference;
};

struct GraphNotes {
  std::vector<Differentiation> differentiations;
  /// A layer follows those in it.
  std::vector<LayerNote> layers;
  /// From "sequential/lambda_1/" to "sequential/relu/". The outer scopes have their present names in both.
  std::map<std::string, std::string, std::less<>> renamed_scopes;
  /// From "sequential/relu/" to "lambda_1", for the scopes that were opened in this graph.
  std::map<std::string, std::string, std::less<>> former_names;
};

GraphNotes& notes_of(const Graph& graph);

/// Opens the scope `name`, which 0.1.0 called `former`. The former is still the written name, so variable
/// keys and random streams stay as they were, and look-ups take either.
Scope renamed_scope(const Graph& graph, std::string_view name, std::string_view former);

/// `name` with the present names of its scopes, and with the former ones.
std::string present_name(const GraphNotes& notes, std::string_view name);
std::string former_name(const GraphNotes& notes, std::string_view name);

}  // namespace gradweave
