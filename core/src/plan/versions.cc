#include <bit>

#include "plan/passes.h"

namespace gradweave::plan {

struct Versions::Tree {
  /// Of all the writes below.
  int last;
  std::array<Writes, 2> halves;
};

Versions::Versions(const detail::GraphState& graph, const Selection& selection)
    : depth_(static_cast<int>(std::bit_width(graph.nodes.size()))) {
  for (const int id : selection.nodes) {
    const detail::NodeRecord& node = graph.nodes[id];
    Writes writes;
    const auto inherit = [&](int parent) {
      if (const auto entry = through_.find(parent); entry != through_.end())
        writes = joined(writes, entry->second);
    };
    for (const detail::Edge input : node.inputs) {
      if (!selection.feeds.contains(input)) inherit(input.node);
    }
    for (const int control : node.control_inputs) inherit(control);
    if (writes) before_[id] = writes;

    for (int index = 0; index < node.write_count; ++index) {
      writes = joined(writes, single(graph.nodes[node.inputs[index].node].variable, id));
    }
    if (writes) through_[id] = std::move(writes);
  }
}

Versions::Writes Versions::single(int variable, int write) const {
  auto tree = std::make_shared<Tree>(Tree{write, {}});
  for (int bit = 0; bit < depth_; ++bit) {
    auto parent = std::make_shared<Tree>(Tree{write, {}});
    parent->halves[variable >> bit & 1] = std::move(tree);
    tree = std::move(parent);
  }
  return tree;
}

Versions::Writes Versions::joined(const Writes& a, const Writes& b) {
  if (!a || !b || a == b) return a ? a : b;
  Tree both{std::max(a->last, b->last),
            {joined(a->halves[0], b->halves[0]), joined(a->halves[1], b->halves[1])}};
  if (both.last == a->last && both.halves == a->halves) return a;
  if (both.last == b->last && both.halves == b->halves) return b;
  return std::make_shared<Tree>(std::move(both));
}

int Versions::find(const std::unordered_map<int, Writes>& table, int node, int variable) const {
  const auto writes = table.find(node);
  const Tree* tree = writes == table.end() ? nullptr : writes->second.get();
  for (int bit = depth_ - 1; tree && bit >= 0; --bit) tree = tree->halves[variable >> bit & 1].get();
  return tree ? tree->last : -1;
}

int Versions::last_write(int node, int variable) const { return find(through_, node, variable); }
int Versions::last_write_before(int node, int variable) const { return find(before_, node, variable); }

int Versions::any_write_before(int node) const {
  const auto writes = before_.find(node);
  return writes == before_.end() ? -1 : writes->second->last;
}

}  // namespace gradweave::plan
