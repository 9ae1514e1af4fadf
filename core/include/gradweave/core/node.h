// Handles to the parts of a graph. They are cheap to copy and keep their graph alive.
#pragma once

#include <gradweave/core/attrs.h>

namespace gradweave {

class Graph;
class Output;
struct OpDef;

namespace detail {
struct GraphState;
struct NodeRecord;
struct Handles;
}  // namespace detail

/// One operation in a graph. Passed to `Session::run`, it is run and returns nothing.
class Node {
 public:
  /// No node: false as a condition, and an error in any other use.
  Node() = default;
  explicit operator bool() const { return record_ != nullptr; }

  const std::string& name() const;
  /// TensorFlow's name for the op, such as "MatMul".
  std::string_view type() const;
  const OpDef& op() const;
  const Attrs& attrs() const;
  /// The place in `Graph::nodes()`. A node's inputs all have lower ids.
  int id() const;
  Graph graph() const;
  /// The line of your program that made it, such as "model.cc:42"; for a gradient, that of the forward op.
  /// It is "" unless the program has debug information.
  std::string line() const;

  int input_count() const;
  int output_count() const;
  Output input(int index) const;
  Output output(int index = 0) const;
  std::vector<Output> inputs() const;
  std::vector<Output> outputs() const;
  std::vector<Node> control_inputs() const;

  bool operator==(const Node& other) const { return record_ == other.record_; }

 private:
  friend struct detail::Handles;
  const detail::NodeRecord& record() const;

  std::shared_ptr<detail::GraphState> graph_;
  const detail::NodeRecord* record_ = nullptr;
};

/// A tensor of a graph: one result of a node. It has a value only while a session runs.
class Output {
 public:
  /// No tensor: false as a condition, and an error in any other use.
  Output() = default;
  explicit operator bool() const { return static_cast<bool>(node_); }

  const Node& node() const { return node_; }
  int index() const { return index_; }
  Graph graph() const;
  /// Such as "layer1/MatMul:0".
  std::string name() const;
  DType dtype() const;
  const Shape& shape() const;
  /// A copy of the value if it is a constant or was worked out from shapes, else no tensor.
  Tensor known_value() const;

  /// Whether both are the same tensor of the same graph. `equal` compares elements.
  bool operator==(const Output&) const = default;

 private:
  friend struct detail::Handles;

  Node node_;
  int index_ = 0;
};

/// A tensor that keeps its value from run to run. As an Output it is the node `<key>/read`.
class Variable : public Output {
 public:
  Variable() = default;

  /// The name in checkpoints: the scopes as they were written, and the variable's own name.
  const std::string& key() const;
  /// The storage itself, which is what ops that write a variable take.
  Output ref() const;
  /// The node that assigns the initial value. An imported variable may have none.
  Node initializer() const;

  bool trainable() const;
  /// Decides whether optimizers that are applied from now on train this variable.
  void set_trainable(bool trainable) const;

 private:
  friend struct detail::Handles;

  size_t variable_index_ = 0;
};

}  // namespace gradweave
