#include "families/control/body.h"

#include <map>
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
    Outputs inputs = node.inputs();
    if (node.op().kind == OpKind::control) inputs.resize(layout_of(node).arguments);
    std::ranges::copy(inputs, std::back_inserter(pending));
    for (std::vector<Node> controls = node.control_inputs(); !controls.empty();) {
      const Node control = std::move(controls.back());
      controls.pop_back();
      if (control.output_count() > 0) {
        pending.push_back(control.output());
      } else if (seen.emplace(control.id(), -1).second) {
        std::ranges::copy(control.inputs(), std::back_inserter(pending));
        std::ranges::copy(control.control_inputs(), std::back_inserter(controls));
      }
    }
  }
}

/// Weights are outside wherever they were made, so that gradients reach them. A constant may become one.
bool is_always_captured(const Node& node) {
  if (is_op(node, {"Const"})) return is_floating(node.output().dtype()) && node.output().shape().rank() > 0;
  return (is_op(node, {"Identity"}) ? node.input(0).node() : node).op().kind == OpKind::variable ||
         (node.op().kind == OpKind::placeholder && node.type() != loop_argument_type);
}

/// Calls `visit` for each node that a gradient of the loop or branch would compute again, in nested ones too.
void for_each_repeated(const Node& control, const std::function<void(const Node&, bool is_nested)>& visit) {
  std::set<int> seen;
  for (std::vector<Node> pending{control}; !pending.empty();) {
    const Node owner = std::move(pending.back());
    pending.pop_back();
    const ControlLayout layout = layout_of(owner);
    const Outputs inputs = owner.inputs();
    const Outputs given = part_of(inputs, layout.captures, layout.results),
                  saved = part_of(inputs, owner == control ? layout.saved : layout.end, layout.end);
    walk_body(part_of(inputs, layout.arguments, layout.end), [&](const Output& tensor) {
      if (std::ranges::count(given, tensor) > 0) return false;
      const Node& node = tensor.node();
      if (node.op().kind == OpKind::control && seen.insert(node.id()).second) pending.push_back(node);
      if (std::ranges::count(saved, tensor) == 0 || node.op().kind != OpKind::random)
        visit(node, owner != control);
      return true;
    });
  }
}

bool is_body_product(const Node& node) { return is_op(node, {"MatMul", "BatchMatMulV2", "Conv2D"}); }

}  // namespace

Body::Body(const Node& forward) : Body(forward.graph()) {
  for_each_repeated(forward, [&](const Node& node, bool is_nested) {
    if (node.op().kind == OpKind::random) {
      fail(
          "its backward pass could not draw the numbers of '{}' again; draw them outside, or in the "
          "outermost loop and in one shape for all steps",
          node.name());
    }
    if (!is_nested) reused_.insert(node.id());
  });
}

std::vector<Node> Body::nodes_behind(const Outputs& arguments, const Outputs& results) const {
  std::map<int, Node> found;
  walk_body(results, [&](const Output& tensor) {
    if (!contains(tensor.node()) || std::ranges::count(arguments, tensor) > 0) return false;
    found.emplace(tensor.node().id(), tensor.node());
    return true;
  });
  std::vector<Node> nodes;
  for (const auto& [id, node] : found) nodes.push_back(node);
  return nodes;
}

bool Body::is_regular(const Outputs& arguments, const Outputs& results) const {
  std::set<int> varying;
  for (const Output& argument : arguments) varying.insert(argument.node().id());
  for (const Node& node : nodes_behind(arguments, results)) {
    const bool has_known_shapes =
        std::ranges::all_of(node.outputs(), [](const Output& output) { return output.shape().is_known(); });
    if (node.op().kind == OpKind::random) varying.insert(node.id());
    for (int input = 0; input < node.input_count(); ++input) {
      if (!varying.contains(node.input(input).node().id()) ||
          is_op(node, {"Shape", "ShapeN", "Size", "Rank"}))
        continue;
      if (!has_known_shapes && (decides_shape(node, input) || node.op().kind == OpKind::control))
        return false;
      varying.insert(node.id());
    }
  }
  return true;
}

Outputs Body::worth_saving(const Outputs& arguments, const Outputs& results, bool regular) const {
  const std::vector<Node> nodes = nodes_behind(arguments, results);
  std::map<int, std::vector<Node>> readers;
  for (const Node& node : nodes) {
    for (const Output& input : node.inputs()) readers[input.node().id()].push_back(node);
  }
  Outputs saved;
  for (Node node : nodes) {
    if (node.op().kind != OpKind::random && !is_body_product(node)) continue;
    // With what is added to it, which the same kernel does.
    while (node.op().kind != OpKind::random && readers[node.id()].size() == 1 &&
           is_op(readers[node.id()][0], {"AddV2", "Add", "BiasAdd"}))
      node = readers[node.id()][0];
    if ((regular || node.output().shape().is_known()) && std::ranges::count(saved, node.output()) == 0)
      saved.push_back(node.output());
  }
  return saved;
}

void Body::draw_outside(const Outputs& results) {
  std::set<int> harmful;
  for (const Node& node : nodes_behind({}, results)) {
    const OpDef& op = node.op();
    const auto is_harmful = [&](const Output& input) { return harmful.contains(input.node().id()); };
    if (op.can_fail || op.kind == OpKind::control || op.kind == OpKind::unsupported ||
        std::ranges::any_of(node.inputs(), is_harmful)) {
      harmful.insert(node.id());
    } else if (op.kind == OpKind::random) {
      drawn_outside_.insert(node.id());
    }
  }
}

Output Body::argument(DType dtype, const Shape& shape) const {
  return graph_.add(builtin_op(loop_argument_type), {}, {{"dtype", dtype}, {"shape", shape}}, "argument")
      .output();
}

bool Body::contains(const Node& node) const {
  return (node.id() >= first_id_ || reused_.contains(node.id())) && !is_always_captured(node) &&
         !drawn_outside_.contains(node.id());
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

}  // namespace gradweave
