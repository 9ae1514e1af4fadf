#include "graph/board/board_names.h"

#include <set>

#include "core/graph_notes.h"
#include "ops/identity.h"

namespace gradweave {
namespace {

/// By node id: whether its values follow from weights. Its sizes may.
std::vector<bool> mark_learned(const std::vector<Node>& nodes) {
  std::vector<bool> is_learned(nodes.size());
  for (const Node& node : nodes) {
    if (is_op(node, {"Shape", "Size"})) continue;
    const bool is_weight = (node.op().kind == OpKind::variable || is_op(node, {"Const"})) &&
                           is_floating(node.output().dtype()) && node.output().shape().size() > 1;
    is_learned[node.id()] = is_weight || std::ranges::any_of(node.inputs(), [&](const Output& input) {
                              return is_learned[input.node().id()];
                            });
  }
  return is_learned;
}

/// "a/" of "a/b/c", or "" at the top level.
std::string outermost_scope(std::string_view name) { return std::string(name.substr(0, name.find('/') + 1)); }

/// For each outermost scope, whether anything in it follows from weights.
std::map<std::string, bool> survey_scopes(const std::vector<std::string>& names,
                                          const std::vector<bool>& is_learned) {
  std::map<std::string, bool> scopes;
  for (size_t id = 0; id < names.size(); ++id) scopes[outermost_scope(names[id])] |= is_learned[id];
  scopes.erase("");
  return scopes;
}

void tidy_first_screen(const std::vector<Node>& nodes, std::vector<std::string>& names) {
  constexpr ptrdiff_t crowd = 8;
  // Our own exports have a layer's nodes there, and its weights outside.
  constexpr std::string_view inference = "inference/";
  for (std::string& name : names) name.erase(0, name.starts_with(inference) ? inference.size() : 0);
  const std::vector<bool> is_learned = mark_learned(nodes);
  std::map<std::string, bool> scopes = survey_scopes(names, is_learned);
  if (scopes.size() == 1) {
    for (std::string& name : names) name.erase(0, outermost_scope(name).size());
    scopes = survey_scopes(names, is_learned);
  }
  const auto weightless = std::ranges::count_if(scopes, [](const auto& scope) { return !scope.second; });
  if (weightless < crowd || weightless == std::ssize(scopes)) return;
  for (std::string& name : names) {
    const auto scope = scopes.find(outermost_scope(name));
    if (scope != scopes.end() && !scope->second) name.insert(0, "masks_and_sizes/");
  }
}

}  // namespace

NewNames names_on_board(const Graph& graph) {
  const std::vector<Node> nodes = graph.nodes();
  std::vector<std::string> names;
  for (const Node& node : nodes) names.push_back(present_name(notes_of(graph), node.name()));
  // A file that names its inputs, as ONNX and a SavedModel do, is used by those names and not by its nodes'.
  const std::vector<NamedTensor> inputs = graph.inputs();
  if (!inputs.empty() && graph.has_alias(inputs[0].name)) tidy_first_screen(nodes, names);

  NewNames changed;
  std::set<std::string_view> taken;
  for (const Node& node : nodes) taken.insert(node.name());
  for (const Node& node : nodes) {
    const std::string& name = names[node.id()];
    const bool is_valid = name.find_first_not_of("_-/>") == 0;
    if (is_valid && taken.insert(name).second) changed[node.name()] = name;
  }
  return changed;
}

}  // namespace gradweave
