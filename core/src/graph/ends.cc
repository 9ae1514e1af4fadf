// A graph's inputs and outputs.
#include "core/control.h"
#include "graph/graph_state.h"

namespace gradweave {
namespace {

using detail::GraphState;
using detail::Handles;

bool is_model_input(const Node& node) {
  return node.op().kind == OpKind::placeholder && node.type() != loop_argument_type;
}

/// Whether the node trains, logs or saves the model, and is no part of it.
bool is_housekeeping(const Node& node) {
  const OpKind kind = node.op().kind;
  const std::string name = '/' + node.name();
  return kind == OpKind::stateful || kind == OpKind::no_op || node.type().ends_with("Summary") ||
         name.find("/gradients") != std::string::npos || name.starts_with("/save/");
}

std::vector<NamedTensor> likely_outputs(const std::vector<Node>& nodes) {
  std::vector<bool> is_model(nodes.size());
  std::vector<bool> is_read(nodes.size());
  for (const Node& node : nodes) {
    const std::vector<Output> inputs = node.inputs();
    const auto follows_input = [&](const Output& input) { return is_model[input.node().id()]; };
    is_model[node.id()] =
        is_model_input(node) || (!is_housekeeping(node) && std::ranges::any_of(inputs, follows_input));
    if (!is_model[node.id()]) continue;
    for (const Output& input : inputs) is_read[input.node().id()] = true;
  }
  std::vector<NamedTensor> outputs;
  for (const Node& node : nodes) {
    if (is_model[node.id()] && !is_read[node.id()] && node.input_count() > 0 && node.output_count() > 0)
      outputs.push_back({node.name(), node.output()});
  }
  return outputs;
}

std::vector<NamedTensor> handles_of(const std::shared_ptr<GraphState>& graph, const GraphState::Ends& ends) {
  std::vector<NamedTensor> tensors;
  for (const auto& [name, edge] : *ends) tensors.push_back({name, Handles::output(graph, edge)});
  return tensors;
}

GraphState::Ends declared_ends(GraphState& graph, const std::vector<NamedTensor>& tensors) {
  GraphState::Ends ends(std::in_place);
  for (const auto& [name, tensor] : tensors) ends->emplace_back(name, Handles::edge_in(graph, tensor));
  for (const auto& [name, edge] : *ends) graph.aliases[name] = edge;
  return ends;
}

}  // namespace

std::vector<NamedTensor> Graph::inputs() const {
  if (state_->inputs) return handles_of(state_, state_->inputs);
  std::vector<NamedTensor> placeholders;
  for (const Node& node : nodes()) {
    if (is_model_input(node)) placeholders.push_back({node.name(), node.output()});
  }
  return placeholders;
}

std::vector<NamedTensor> Graph::outputs() const {
  return state_->outputs ? handles_of(state_, state_->outputs) : likely_outputs(nodes());
}

void Graph::declare_inputs(const std::vector<NamedTensor>& inputs) const {
  state_->inputs = declared_ends(*state_, inputs);
}

void Graph::declare_outputs(const std::vector<NamedTensor>& outputs) const {
  state_->outputs = declared_ends(*state_, outputs);
}

bool Graph::has_alias(std::string_view name) const { return state_->aliases.contains(name); }

void Graph::alias(std::string_view name, const Output& tensor) const {
  state_->aliases[std::string(name)] = Handles::edge_in(*state_, tensor);
}

}  // namespace gradweave
