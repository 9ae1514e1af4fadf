#pragma once

#include <gradweave/core/graph.h>

namespace gradweave {

/// Copies nodes of one graph into another, some of them replaced: to freeze a model, to thaw it, or to use it
/// as a layer. Tensors in attributes are shared. Nodes keep their names, below the target's open scope.
class GraphCopy {
 public:
  using Chooser = std::function<bool(const Node&)>;
  /// Makes what stands in the place of a node with one output.
  using StandIn = std::function<Output(const Node&)>;

  GraphCopy(Graph source, Graph target) : source_(std::move(source)), target_(std::move(target)) {}

  /// What lies behind `original` is then not copied for its sake.
  void substitute(const Output& original, const Output& replacement);
  /// Copies all that `wanted` need, in order. What lies behind a replaced node is not needed for it.
  void add(const std::vector<Output>& wanted, const Chooser& is_replaced, const StandIn& stand_in);
  /// The same for all that has an alias, and then `declare_ends` with the source's outputs.
  void add_whole_model(const Chooser& is_replaced, const StandIn& stand_in);
  /// Gives the target these outputs of the source, and those of its inputs and aliases that were copied.
  void declare_ends(std::vector<NamedTensor> outputs) const;

  /// No tensor if it was not copied.
  Output operator[](const Output& original) const;
  const Graph& target() const { return target_; }

  /// If set, it may change the inputs of each copy before that is added.
  std::function<void(const Node& original, std::vector<Output>& inputs)> adjust_inputs;

 private:
  Graph source_;
  Graph target_;
  /// By node id and output.
  std::map<std::pair<int, int>, Output> tensors_;
  std::map<int, Node> nodes_;
};

}  // namespace gradweave
