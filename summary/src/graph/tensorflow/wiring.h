// How the nodes of a GraphDef are joined.
#pragma once

#include <gradweave/proto/graph.pb.h>

#include <unordered_map>

namespace gradweave {

/// One input of a NodeDef: "node", "node:1" or "^node".
struct InputName {
  explicit InputName(std::string_view text);

  std::string_view node;
  int output = 0;
  bool is_control = false;
};

/// From a name to its place in the graph, into which the keys point. Throws if a name comes twice.
std::unordered_map<std::string_view, int> index_nodes(const proto::GraphDef& graph);

struct Wire {
  int node = 0;
  int output = 0;
};

struct Wiring {
  /// For each node.
  std::vector<std::vector<Wire>> inputs;
  std::vector<std::vector<int>> control_inputs;
  /// Every node after its inputs, and otherwise as in the file.
  std::vector<int> order;
};

/// Throws on an input that does not exist, and on a cycle. The edge that closes a loop of TensorFlow 1, from
/// NextIteration to Merge, is left out.
Wiring trace_wiring(const proto::GraphDef& graph);

}  // namespace gradweave
