// What the handles of node.h and graph.h point to.
#pragma once

#include <gradweave/core/graph.h>
#include <gradweave/core/session.h>

#include <deque>
#include <unordered_set>

#include "core/graph_notes.h"
#include "core/origin.h"
#include "graph/names.h"
#include "graph/signature.h"

namespace gradweave::detail {

/// Integer tensors up to this size may be shapes, so they are worked out as the graph is built.
inline constexpr int64_t largest_tracked_value = 64;

struct Edge {
  int node = 0;
  int output = 0;
  auto operator<=>(const Edge&) const = default;
};

/// The graph's own copy of an OpDef, so that a user's need not outlive the graph.
struct OpRecord {
  explicit OpRecord(const OpDef& original)
      : type(original.type), inputs(original.inputs), def(original), signature(inputs) {
    def.type = type;
    def.inputs = inputs;
  }
  OpRecord(const OpRecord&) = delete;
  OpRecord& operator=(const OpRecord&) = delete;

  std::string type;
  std::string inputs;
  OpDef def;
  Signature signature;
};

struct NodeRecord {
  int id = 0;
  std::string name;
  const OpDef* op = nullptr;
  Attrs attrs;
  std::vector<Edge> inputs;
  std::vector<InputUse> uses;
  std::vector<int> control_inputs;
  std::vector<TensorInfo> outputs;
  /// How many leading inputs are variables that it writes.
  int write_count = 0;
  /// For a variable or a write, the variable whose storage output 0 is; else -1.
  int variable = -1;
  bool needs_feed = false;
  /// A hash of the written name and the inputs' lineage, and so free of automatic numbers.
  uint64_t lineage = 0;
  Origin origin;

  /// The inputs that are computed before the node runs.
  std::span<const Edge> outer_inputs() const {
    return std::span(inputs).first(std::ranges::find(uses, InputUse::inner) - uses.begin());
  }
};

struct VariableRecord {
  int storage = 0;
  Edge read;
  int initializer = -1;
  bool trainable = true;
  bool initializes_itself = false;
};

struct ScopeFrame {
  std::string path;
  std::string written_path;
  std::vector<int> control_inputs;
};

struct GraphState {
  uint64_t seed = 0;
  bool finalized = false;
  std::multimap<std::string, OpRecord, std::less<>> ops;
  std::deque<NodeRecord> nodes;
  std::unordered_map<std::string_view, int> node_ids;
  std::vector<VariableRecord> variables;
  /// By the id of the storage node.
  std::unordered_map<int, size_t> variable_indices;
  NameTable names;
  /// For the scopes that got a number, so that entering one again gives the same variable keys.
  std::unordered_map<std::string, std::string> written_paths;
  std::unordered_map<uint64_t, uint64_t> random_nodes_by_lineage;
  /// The "seed2" of the random nodes that came with one.
  std::unordered_set<int64_t> given_streams;
  std::deque<ScopeFrame> scopes{1};
  /// The names that tensors have in the file that the graph came from.
  std::map<std::string, Edge, std::less<>> aliases;
  using Ends = std::optional<std::vector<std::pair<std::string, Edge>>>;
  Ends inputs;
  Ends outputs;
  GraphNotes notes;

  const TensorInfo& info(Edge edge) const { return nodes[edge.node].outputs[edge.output]; }
  /// "Type 'name'"
  std::string describe(int node) const;
  /// `rethrow_at_node` for a kernel that computes these nodes, of which there may be none.
  [[noreturn]] void rethrow_at(std::string_view kernel, std::span<const int> computed) const;
};

/// The way between the public handles and the records.
struct Handles {
  static Graph graph(std::shared_ptr<GraphState> state) { return Graph(std::move(state)); }
  static Node node(const std::shared_ptr<GraphState>& graph, int id);
  static Output output(const std::shared_ptr<GraphState>& graph, Edge edge);
  static Variable variable(const std::shared_ptr<GraphState>& graph, size_t index);
  static Variable add_variable(const Graph& graph, const VariableRecord& record);

  /// Opens the frame that is last in the graph's `scopes`.
  static Scope scope(std::shared_ptr<GraphState> graph) { return Scope(std::move(graph)); }

  static const std::shared_ptr<GraphState>& state(const Graph& graph) { return graph.state_; }
  static const std::shared_ptr<GraphState>& state(const Node& node) { return node.graph_; }
  static SessionState& state(const Session& session) { return *session.state_; }
  static const NodeRecord& record(const Node& node) { return node.record(); }
  static VariableRecord& record(const Variable& variable);

  /// These throw unless the handle belongs to `graph`.
  static int id_in(const GraphState& graph, const Node& node);
  static Edge edge_in(const GraphState& graph, const Output& tensor) {
    return {id_in(graph, tensor.node()), tensor.index()};
  }
};

}  // namespace gradweave::detail
