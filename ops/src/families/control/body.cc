#include "families/control/body.h"

#include <set>

#include "ops/identity.h"

namespace gradweave {
namespace {

/// Calls `enter` once for each tensor behind `results`, and goes on behind those for which it returns true.
void walk_body(const Outputs& results, const std::function<bool(const Output&)>& enter) {
  std::set<std::pair<int, int>> seen;
  for (Outputs pending(results.rbegin(), results.rend()); !pending.empty();) {
    const Output tensor = std::move(pending.back());
    pending.pop_back();
    const Node& node = tensor.node();
    if (!seen.emplace(node.id(), tensor.index()).second || !enter(tensor)) continue;
    const auto outer = [](const Node& reader) {
      return reader.op().kind == OpKind::control ? part_of(reader.inputs(), 0, layout_of(reader).arguments)
                                                 : reader.inputs();
    };
    std::ranges::copy(outer(node), std::back_inserter(pending));
    for (const Node& control : node.control_inputs())
      std::ranges::copy(control.output_count() > 0 ? Outputs{control.output()} : outer(control),
                        std::back_inserter(pending));
  }
}

/// Weights are outside wherever they were made, so that gradients reach them. A constant may become one.
bool is_always_captured(const Node& node) {
  if (is_op(node, {"Const"})) return is_floating(node.output().dtype()) && node.output().shape().rank() > 0;
  return (is_op(node, {"Identity"}) ? node.input(0).node() : node).op().kind == OpKind::variable ||
         (node.op().kind == OpKind::placeholder && node.type() != loop_argument_type);
}

}  // namespace

Body::Body(const Node& forward) : Body(forward.graph()) {
  const ControlLayout layout = layout_of(forward);
  const Outputs captured = part_of(forward.inputs(), layout.captures, layout.arguments);
  walk_body(part_of(forward.inputs(), layout.arguments, layout.end), [&](const Output& tensor) {
    if (std::ranges::count(captured, tensor) > 0) return false;
    if (tensor.node().op().kind == OpKind::random)
      fail("its body draws random numbers, which the backward pass could not repeat; draw them outside");
    reused_.insert(tensor.node().id());
    return true;
  });
}

Output Body::argument(DType dtype, const Shape& shape) const {
  return graph_.add(builtin_op(loop_argument_type), {}, {{"dtype", dtype}, {"shape", shape}}, "argument")
      .output();
}

bool Body::contains(const Node& node) const {
  return (node.id() >= first_id_ || reused_.contains(node.id())) && !is_always_captured(node);
}

Outputs Body::captures(const Outputs& arguments, const Outputs& results) const {
  Outputs found;
  walk_body(results, [&](const Output& tensor) {
    const Node& node = tensor.node();
    if (std::ranges::count(arguments, tensor) > 0) return false;
    if (!contains(node)) {
      found.push_back(tensor);
      return false;
    }
    if (node.op().kind == OpKind::stateful)
      fail("a body cannot run {} '{}': return the value, and write it outside", node.type(), node.name());
    return true;
  });
  return found;
}

Node Body::add(std::string_view type, const Outputs& head, const Outputs& arguments, const Outputs& results,
               Attrs attrs) const {
  const Outputs captured = captures(arguments, results);
  attrs.set("captures", static_cast<int64_t>(captured.size()));
  return make_node(type, joined({head, captured, arguments, results}), std::move(attrs));
}

Shape shape_of_row(const Shape& sequence) {
  require_least_rank(sequence, 1, "a sequence");
  return sequence.has_rank() ? Shape(Dims(sequence.dims().begin() + 1, sequence.dims().end())) : sequence;
}

}  // namespace gradweave
