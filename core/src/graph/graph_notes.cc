#include "core/graph_notes.h"

#include "graph/graph_state.h"

namespace gradweave {
namespace {

/// `replace(path, part)` gives what stands for each part of `name`, and may change the path that ends with
/// it.
template <class Replace>
std::string with_parts_replaced(std::string_view name, const Replace& replace) {
  std::string result, path;
  for (size_t begin = 0, end = 0; begin <= name.size(); begin = end + 1) {
    end = std::min(name.find('/', begin), name.size());
    const std::string_view part = name.substr(begin, end - begin);
    path.append(part) += '/';
    result.append(replace(path, part)) += '/';
    // Below the scope of a gradient, the forward nodes' full names begin again.
    if (part.starts_with("gradients")) path.clear();
  }
  result.pop_back();
  return result;
}

}  // namespace

Output TensorId::in(const Graph& graph) const {
  return detail::Handles::output(detail::Handles::state(graph), {node, output});
}

GraphNotes& notes_of(const Graph& graph) { return detail::Handles::state(graph)->notes; }

Scope renamed_scope(const Graph& graph, std::string_view name, std::string_view former) {
  const std::shared_ptr<detail::GraphState>& state = detail::Handles::state(graph);
  const std::string& outer = graph.scope_path();
  const auto take = [&](std::string_view wanted) {
    std::string unique = state->names.find_free(outer + std::string(wanted));
    state->names.take(unique);
    return unique;
  };
  const std::string numbered_former = take(former);
  detail::ScopeFrame frame = state->scopes.back();
  frame.path = take(name) + '/';
  frame.written_path.append(former) += '/';
  state->notes.renamed_scopes[numbered_former + '/'] = frame.path;
  state->notes.former_names[frame.path] = numbered_former.substr(outer.size());
  state->written_paths[frame.path] = frame.written_path;
  state->scopes.push_back(std::move(frame));
  return detail::Handles::scope(state);
}

std::string present_name(const GraphNotes& notes, std::string_view name) {
  if (notes.renamed_scopes.empty()) return std::string(name);
  return with_parts_replaced(name, [&](std::string& path, std::string_view part) {
    const auto renamed = notes.renamed_scopes.find(path);
    if (renamed == notes.renamed_scopes.end()) return part;
    path = renamed->second;
    const std::string_view scope = std::string_view(path).substr(0, path.size() - 1);
    return scope.substr(scope.rfind('/') + 1);
  });
}

std::string former_name(const GraphNotes& notes, std::string_view name) {
  if (notes.former_names.empty()) return std::string(name);
  return with_parts_replaced(name, [&](const std::string& path, std::string_view part) {
    const auto former = notes.former_names.find(path);
    return former == notes.former_names.end() ? part : std::string_view(former->second);
  });
}

}  // namespace gradweave
