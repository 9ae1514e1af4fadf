#pragma once

#include <gradweave/core/graph.h>

#include <set>

#include "graph/tensorflow/portable.h"

namespace gradweave::tf {

/// Writes our loops and branches as TensorFlow's While and If, with a function for each body.
class FunctionWriter {
 public:
  explicit FunctionWriter(const Graph& graph);

  bool is_only_in_bodies(const Node& node) const { return !is_outside_.empty() && !is_outside_[node.id()]; }
  /// The last of the nodes that it adds has the name and the outputs of `control`.
  void encode(const Node& control, NodeDefs& nodes, proto::FunctionDefLibrary& library);

 private:
  class Function;

  void encode_loop(const Node& loop, NodeDefs& nodes, proto::FunctionDefLibrary& library);
  void encode_branch(const Node& branch, NodeDefs& nodes, proto::FunctionDefLibrary& library);

  /// By node id. Empty for a graph without bodies.
  std::vector<bool> is_outside_;
  /// The outputs of loops that some node reads.
  std::set<std::pair<int, int>> read_;
  int function_count_ = 0;
  int depth_ = 0;
};

}  // namespace gradweave::tf
