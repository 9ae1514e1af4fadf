#pragma once

#include <gradweave/core/node.h>

#include <functional>

namespace gradweave {

struct GraphOptions {
  /// Decides every random number that the graph's ops draw.
  uint64_t seed = 0;
};

/// An input or an output of a model, under the model's own name for it.
struct NamedTensor {
  std::string name;
  Output tensor;
};

/// Holds a name scope or control dependencies open until it is destroyed.
class [[nodiscard]] Scope {
 public:
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  ~Scope();

  /// The full name, such as "layer_1/". Opening a scope with this name enters this one again.
  const std::string& path() const { return path_; }

 private:
  friend class Graph;
  friend struct detail::Handles;
  explicit Scope(std::shared_ptr<detail::GraphState> graph);

  std::shared_ptr<detail::GraphState> graph_;
  std::string path_;
  size_t depth_;
};

/// A dataflow graph, which only ever grows. Copies refer to the same graph. Build it from one thread, and
/// not while another thread runs it.
///
/// Names follow TensorFlow: one that is taken gets a number (`a`, `a_1`), and one that ends in "/" is a full
/// name, used as it is. "/" alone is the top level.
class Graph {
 public:
  Graph() : Graph(GraphOptions{}) {}
  explicit Graph(GraphOptions options);

  /// Nodes made while the result lives are named `name/...`.
  Scope scope(std::string_view name) const;
  /// Calls `build` inside a scope and returns its result.
  template <class Build>
  decltype(auto) scoped(std::string_view name, Build&& build) const {
    const Scope open = scope(name);
    return std::forward<Build>(build)();
  }
  /// Nodes made while the result lives run after `nodes`, and see what those write.
  Scope control_dependencies(const std::vector<Node>& nodes) const;
  /// Nodes made while the result lives ignore the control dependencies that are open now.
  Scope without_control_dependencies() const;
  /// The open scope's full name: "" or "model/layer_1/".
  const std::string& scope_path() const;
  /// The same without the automatic numbers: "model/layer/". Variable keys begin with it.
  const std::string& written_scope_path() const;

  /// Checks the inputs, infers the outputs and adds a node, named after its op unless `name` is given.
  Node add(const OpDef& op, const std::vector<Output>& inputs, Attrs attrs = {},
           std::string_view name = {}) const;
  /// Makes it an error to add nodes, which catches a graph that grows inside a training loop.
  void finalize() const;

  /// Listings are in order of creation. `scope` keeps the names that equal it or begin with `scope/`.
  std::vector<Node> nodes(std::string_view scope = {}) const;
  std::vector<Output> tensors(std::string_view scope = {}) const;
  std::vector<Variable> variables(std::string_view scope = {}) const;
  std::vector<Variable> trainable_variables(std::string_view scope = {}) const;

  /// What was declared, as it is for an ONNX model and by `freeze`. Otherwise the placeholders, and what
  /// follows from them and is read by nothing but training, logging and saving.
  std::vector<NamedTensor> inputs() const;
  std::vector<NamedTensor> outputs() const;
  /// Each name also becomes an alias.
  void declare_inputs(const std::vector<NamedTensor>& inputs) const;
  void declare_outputs(const std::vector<NamedTensor>& outputs) const;
  /// Lets `tensor()` find the tensor under any text. An alias goes before a node of that name.
  void alias(std::string_view name, const Output& tensor) const;

  /// These throw if there is no such name. A tensor is "node", "node:1" or an alias.
  Node node(std::string_view name) const;
  Output tensor(std::string_view name) const;
  Variable variable(std::string_view key) const;
  bool contains(std::string_view node_name) const;
  bool has_alias(std::string_view name) const;

  int node_count() const;
  uint64_t seed() const;
  bool operator==(const Graph&) const = default;

 private:
  friend struct detail::Handles;
  explicit Graph(std::shared_ptr<detail::GraphState> state) : state_(std::move(state)) {}

  std::shared_ptr<detail::GraphState> state_;
};

}  // namespace gradweave
