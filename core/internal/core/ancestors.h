#pragma once

#include <gradweave/core/graph.h>

namespace gradweave {

/// By node id: whether it is one of `nodes`, or a run of them needs it. `nodes` must not be empty.
inline std::vector<bool> mark_ancestors(const std::vector<Node>& nodes) {
  const std::vector<Node> all = nodes.at(0).graph().nodes();
  std::vector<bool> is_needed(all.size());
  for (const Node& node : nodes) is_needed.at(node.id()) = true;
  for (size_t id = all.size(); id-- > 0;) {
    if (!is_needed[id]) continue;
    for (const Output& input : all[id].inputs()) is_needed[input.node().id()] = true;
    for (const Node& control : all[id].control_inputs()) is_needed[control.id()] = true;
  }
  return is_needed;
}

/// Those nodes, in order of creation.
inline std::vector<Node> ancestors(const std::vector<Node>& nodes) {
  if (nodes.empty()) return {};
  const std::vector<bool> is_needed = mark_ancestors(nodes);
  std::vector<Node> all = nodes[0].graph().nodes();
  std::erase_if(all, [&](const Node& node) { return !is_needed[node.id()]; });
  return all;
}

}  // namespace gradweave
