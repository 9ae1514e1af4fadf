#include "plan/passes.h"

namespace gradweave::plan {

Versions::Versions(const detail::GraphState& graph, const Selection& selection) {
  for (const int id : selection.nodes) {
    const detail::NodeRecord& node = graph.nodes[id];
    std::vector<Writes> inherited;
    const auto inherit = [&](int parent) {
      if (const auto entry = through_.find(parent); entry != through_.end())
        inherited.push_back(entry->second);
    };
    for (const detail::Edge input : node.inputs) {
      if (!selection.feeds.contains(input)) inherit(input.node);
    }
    for (const int control : node.control_inputs) inherit(control);
    Writes writes = joined(inherited);
    if (writes) before_[id] = writes;

    if (node.write_count > 0) {
      auto own =
          writes ? std::make_shared<std::map<int, int>>(*writes) : std::make_shared<std::map<int, int>>();
      for (int index = 0; index < node.write_count; ++index) {
        (*own)[graph.nodes[node.inputs[index].node].variable] = id;
      }
      writes = std::move(own);
    }
    if (writes) through_[id] = std::move(writes);
  }
}

Versions::Writes Versions::joined(const std::vector<Writes>& parts) {
  if (parts.empty()) return nullptr;
  if (std::ranges::all_of(parts, [&](const Writes& part) { return part == parts[0]; })) return parts[0];
  auto all = std::make_shared<std::map<int, int>>();
  for (const Writes& part : parts) {
    for (const auto& [variable, write] : *part) {
      int& last = all->try_emplace(variable, write).first->second;
      last = std::max(last, write);
    }
  }
  return all;
}

int Versions::find(const std::unordered_map<int, Writes>& table, int node, int variable) {
  const auto writes = table.find(node);
  if (writes == table.end()) return -1;
  const auto write = writes->second->find(variable);
  return write == writes->second->end() ? -1 : write->second;
}

int Versions::last_write(int node, int variable) const { return find(through_, node, variable); }
int Versions::last_write_before(int node, int variable) const { return find(before_, node, variable); }

int Versions::any_write_before(int node) const {
  int last = -1;
  if (const auto writes = before_.find(node); writes != before_.end()) {
    for (const auto& [variable, write] : *writes->second) last = std::max(last, write);
  }
  return last;
}

}  // namespace gradweave::plan
