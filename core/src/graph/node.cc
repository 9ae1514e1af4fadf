#include <gradweave/core/node.h>

#include "core/fail.h"
#include "graph/graph_state.h"

namespace gradweave {

using detail::Handles;

namespace detail {

std::string GraphState::describe(int node) const {
  return fmt::format("{} '{}'", nodes[node].op->type, nodes[node].name);
}

void GraphState::rethrow_at(std::string_view kernel, std::span<const int> computed) const {
  if (computed.empty()) rethrow_at_node(kernel, "");
  rethrow_at_node(kernel, nodes[computed[0]].name, nodes[computed[0]].origin);
}

Node Handles::node(const std::shared_ptr<GraphState>& graph, int id) {
  Node node;
  node.graph_ = graph;
  node.record_ = &graph->nodes[id];
  return node;
}

Output Handles::output(const std::shared_ptr<GraphState>& graph, Edge edge) {
  Output tensor;
  tensor.node_ = node(graph, edge.node);
  tensor.index_ = edge.output;
  return tensor;
}

Variable Handles::variable(const std::shared_ptr<GraphState>& graph, size_t index) {
  Variable variable;
  static_cast<Output&>(variable) = output(graph, graph->variables[index].read);
  variable.variable_index_ = index;
  return variable;
}

Variable Handles::add_variable(const Graph& graph, const VariableRecord& record) {
  GraphState& state = *graph.state_;
  if (!state.variable_indices.try_emplace(record.storage, state.variables.size()).second) {
    fail("the variable '{}' is declared twice", state.nodes[record.storage].name);
  }
  state.variables.push_back(record);
  return variable(graph.state_, state.variables.size() - 1);
}

VariableRecord& Handles::record(const Variable& variable) {
  return state(variable.graph())->variables[variable.variable_index_];
}

int Handles::id_in(const GraphState& graph, const Node& node) {
  const NodeRecord& found = node.record();
  if (node.graph_.get() != &graph)
    fail("'{}' belongs to another graph; build all tensors from the sources of one Graph", found.name);
  return found.id;
}

}  // namespace detail

const detail::NodeRecord& Node::record() const {
  if (!record_) fail("this handle is empty: it refers to no node of any graph; assign it before you use it");
  return *record_;
}

const std::string& Node::name() const { return record().name; }
std::string_view Node::type() const { return record().op->type; }
const OpDef& Node::op() const { return *record().op; }
const Attrs& Node::attrs() const { return record().attrs; }
std::string Node::line() const { return record().origin.line(); }
int Node::id() const { return record().id; }
int Node::input_count() const { return static_cast<int>(record().inputs.size()); }
int Node::output_count() const { return static_cast<int>(record().outputs.size()); }

Graph Node::graph() const {
  record();
  return Handles::graph(graph_);
}

Output Node::input(int index) const {
  if (index < 0 || index >= input_count()) fail("{} has no input {}", graph_->describe(id()), index);
  return Handles::output(graph_, record_->inputs[index]);
}

Output Node::output(int index) const {
  if (index < 0 || index >= output_count()) fail("{} has no output {}", graph_->describe(id()), index);
  return Handles::output(graph_, {record_->id, index});
}

std::vector<Output> Node::inputs() const {
  std::vector<Output> tensors;
  for (const detail::Edge edge : record().inputs) tensors.push_back(Handles::output(graph_, edge));
  return tensors;
}

std::vector<Output> Node::outputs() const {
  std::vector<Output> tensors(output_count());
  for (int index = 0; index < output_count(); ++index) tensors[index] = output(index);
  return tensors;
}

std::vector<Node> Node::control_inputs() const {
  std::vector<Node> nodes;
  for (const int id : record().control_inputs) nodes.push_back(Handles::node(graph_, id));
  return nodes;
}

const Origin& origin_of(const Node& node) { return Handles::record(node).origin; }

Graph Output::graph() const { return node_.graph(); }
std::string Output::name() const { return fmt::format("{}:{}", node_.name(), index_); }
DType Output::dtype() const { return Handles::record(node_).outputs[index_].dtype; }
const Shape& Output::shape() const { return Handles::record(node_).outputs[index_].shape; }

Tensor Output::known_value() const {
  const Tensor& value = Handles::record(node_).outputs[index_].value;
  return value ? value.clone() : Tensor();
}

const std::string& Variable::key() const { return ref().node().name(); }
bool Variable::trainable() const { return Handles::record(*this).trainable; }
void Variable::set_trainable(bool trainable) const { Handles::record(*this).trainable = trainable; }

Output Variable::ref() const {
  return Handles::output(Handles::state(node()), {Handles::record(*this).storage, 0});
}

Node Variable::initializer() const {
  const int id = Handles::record(*this).initializer;
  return id < 0 ? Node() : Handles::node(Handles::state(node()), id);
}

}  // namespace gradweave
