// Finds what a body takes from outside, and adds the node that runs it.
#pragma once

#include <unordered_set>

#include "core/control.h"
#include "support/shape_rules.h"

namespace gradweave {

using Outputs = std::vector<Output>;

inline Outputs joined(std::initializer_list<Outputs> lists) {
  Outputs all;
  for (const Outputs& list : lists) all.insert(all.end(), list.begin(), list.end());
  return all;
}

/// A node's inputs or outputs from `begin` up to `end`.
inline Outputs part_of(const Outputs& all, size_t begin, size_t end) {
  return {all.begin() + static_cast<ptrdiff_t>(begin), all.begin() + static_cast<ptrdiff_t>(end)};
}

inline ControlLayout layout_of(const Node& node) {
  return {node.type(), node.attrs(), static_cast<size_t>(node.input_count())};
}

/// On a loop for which `Body::is_regular` holds.
inline constexpr std::string_view regular_attr = "regular";

/// The nodes that are added from its construction on.
class Body {
 public:
  explicit Body(const Graph& graph) : graph_(graph), first_id_(graph.node_count()) {}
  /// With those in the body of `forward` too, which a gradient computes again unless they were saved.
  explicit Body(const Node& forward);

  Output argument(DType dtype, const Shape& shape) const;
  /// What a loop keeps of each step for its gradient: random numbers, which cannot be drawn again, and
  /// products. `regular` is what `is_regular` says.
  Outputs worth_saving(const Outputs& arguments, const Outputs& results, bool regular) const;
  /// Whether the arguments' shapes alone decide all shapes, which are then the same in each step.
  bool is_regular(const Outputs& arguments, const Outputs& results) const;
  /// For a branch: has random numbers drawn before it where that does no harm, so that its gradient sees the
  /// same.
  void draw_outside(const Outputs& results);
  /// `head` are the inputs before the captures.
  Node add(std::string_view type, const Outputs& head, const Outputs& arguments, const Outputs& results,
           Attrs attrs) const;

 private:
  bool contains(const Node& node) const;
  /// In order of creation, without the arguments.
  std::vector<Node> nodes_behind(const Outputs& arguments, const Outputs& results) const;
  Outputs captures(const Outputs& arguments, const Outputs& results) const;

  Graph graph_;
  int first_id_;
  std::unordered_set<int> reused_;
  std::unordered_set<int> drawn_outside_;
};

Output branch_gradient(const GradientContext& context);
Output loop_gradient(const GradientContext& context);

}  // namespace gradweave
