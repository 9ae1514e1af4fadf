// Scopes, listings and look-ups. add_node.cc adds nodes.
#include <gradweave/core/graph.h>

#include <charconv>

#include "core/fail.h"
#include "graph/graph_state.h"

namespace gradweave {

using detail::Handles;

Scope::Scope(std::shared_ptr<detail::GraphState> graph)
    : graph_(std::move(graph)), path_(graph_->scopes.back().path), depth_(graph_->scopes.size() - 1) {}

Scope::~Scope() {
  if (graph_->scopes.size() > depth_) graph_->scopes.resize(depth_);
}

Graph::Graph(GraphOptions options) : state_(std::make_shared<detail::GraphState>()) {
  state_->seed = options.seed;
}

Scope Graph::scope(std::string_view name) const {
  detail::ScopeFrame frame = state_->scopes.back();
  if (name == "/") {
    frame.path = frame.written_path = "";
  } else if (name.ends_with('/')) {
    check_name(name);
    frame.path = name;
    const auto entered_before = state_->written_paths.find(frame.path);
    frame.written_path = entered_before == state_->written_paths.end()
                             ? former_name(state_->notes, frame.path)
                             : entered_before->second;
  } else {
    check_name(name.empty() ? "" : frame.path + std::string(name));
    const std::string unique = state_->names.find_free(frame.path + std::string(name));
    state_->names.take(unique);
    frame.path = unique + '/';
    frame.written_path += std::string(name) + '/';
    if (frame.path != frame.written_path) state_->written_paths[frame.path] = frame.written_path;
  }
  state_->scopes.push_back(std::move(frame));
  return Scope(state_);
}

Scope Graph::control_dependencies(const std::vector<Node>& nodes) const {
  detail::ScopeFrame frame = state_->scopes.back();
  for (const Node& node : nodes) frame.control_inputs.push_back(Handles::id_in(*state_, node));
  std::ranges::sort(frame.control_inputs);
  frame.control_inputs.erase(std::unique(frame.control_inputs.begin(), frame.control_inputs.end()),
                             frame.control_inputs.end());
  state_->scopes.push_back(std::move(frame));
  return Scope(state_);
}

Scope Graph::without_control_dependencies() const {
  state_->scopes.push_back({scope_path(), written_scope_path(), {}});
  return Scope(state_);
}

const std::string& Graph::scope_path() const { return state_->scopes.back().path; }
const std::string& Graph::written_scope_path() const { return state_->scopes.back().written_path; }
void Graph::finalize() const { state_->finalized = true; }
int Graph::node_count() const { return static_cast<int>(state_->nodes.size()); }
uint64_t Graph::seed() const { return state_->seed; }

bool Graph::contains(std::string_view node_name) const {
  return state_->node_ids.contains(node_name) ||
         state_->node_ids.contains(present_name(state_->notes, node_name));
}

std::vector<Node> Graph::nodes(std::string_view scope) const {
  std::vector<Node> found;
  const std::string present = present_name(state_->notes, scope);
  for (const detail::NodeRecord& node : state_->nodes) {
    if (is_in_scope(node.name, scope) || is_in_scope(node.name, present))
      found.push_back(Handles::node(state_, node.id));
  }
  return found;
}

std::vector<Output> Graph::tensors(std::string_view scope) const {
  std::vector<Output> found;
  for (const Node& node : nodes(scope)) {
    for (int index = 0; index < node.output_count(); ++index) found.push_back(node.output(index));
  }
  return found;
}

std::vector<Variable> Graph::variables(std::string_view scope) const {
  std::vector<Variable> found;
  for (size_t index = 0; index < state_->variables.size(); ++index) {
    const std::string& key = state_->nodes[state_->variables[index].storage].name;
    if (is_in_scope(key, scope) || is_in_scope(present_name(state_->notes, key), scope)) {
      found.push_back(Handles::variable(state_, index));
    }
  }
  return found;
}

std::vector<Variable> Graph::trainable_variables(std::string_view scope) const {
  std::vector<Variable> found = variables(scope);
  std::erase_if(found, [](const Variable& variable) { return !variable.trainable(); });
  return found;
}

Node Graph::node(std::string_view name) const {
  auto entry = state_->node_ids.find(name);
  if (entry == state_->node_ids.end()) entry = state_->node_ids.find(present_name(state_->notes, name));
  if (entry != state_->node_ids.end()) return Handles::node(state_, entry->second);
  for (const detail::VariableRecord& variable : state_->variables) {
    if (present_name(state_->notes, state_->nodes[variable.storage].name) == name)
      return Handles::node(state_, variable.storage);
  }
  const std::string ending = '/' + std::string(name);
  for (const detail::NodeRecord& node : state_->nodes) {
    if (node.name.ends_with(ending)) fail("the graph has no node '{}'; did you mean '{}'?", name, node.name);
  }
  std::string inputs;
  for (size_t place = 0; state_->inputs && place < state_->inputs->size(); ++place)
    inputs += fmt::format("{}'{}'", place == 0 ? ". Its inputs are " : ", ", (*state_->inputs)[place].first);
  fail("the graph has no node '{}'; nodes() lists those that it has, as the command `gradweave graph` does{}",
       name, inputs);
}

Output Graph::tensor(std::string_view name) const {
  if (const auto alias = state_->aliases.find(name); alias != state_->aliases.end())
    return Handles::output(state_, alias->second);
  const size_t colon = name.rfind(':');
  int index = 0;
  if (colon != std::string_view::npos) {
    const char* end = name.data() + name.size();
    const auto [stop, problem] = std::from_chars(name.data() + colon + 1, end, index);
    if (problem != std::errc() || stop != end) fail("'{}' is not of the form node or node:index", name);
  }
  return node(name.substr(0, colon)).output(index);
}

Variable Graph::variable(std::string_view key) const {
  const int id = node(key).id();
  const auto entry = state_->variable_indices.find(id);
  if (entry == state_->variable_indices.end()) fail("{} is not a variable", state_->describe(id));
  return Handles::variable(state_, entry->second);
}

}  // namespace gradweave
