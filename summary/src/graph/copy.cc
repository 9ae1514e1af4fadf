#include "graph/copy.h"

#include <gradweave/ops/table.h>

#include "core/graph_notes.h"
#include "core/origin.h"
#include "core/structural_ops.h"
#include "ops/identity.h"

namespace gradweave {

void GraphCopy::substitute(const Output& original, const Output& replacement) {
  tensors_[{original.node().id(), original.index()}] = replacement;
}

Output GraphCopy::operator[](const Output& original) const {
  const auto copy = tensors_.find({original.node().id(), original.index()});
  return copy == tensors_.end() ? Output() : copy->second;
}

void GraphCopy::add(const std::vector<Output>& wanted, const Chooser& is_replaced, const StandIn& stand_in) {
  const std::vector<Node> nodes = source_.nodes();
  std::vector<bool> is_needed(nodes.size());
  const auto need = [&](const Output& tensor) {
    if (!(*this)[tensor]) is_needed[tensor.node().id()] = true;
  };
  std::ranges::for_each(wanted, need);
  for (size_t id = nodes.size(); id-- > 0;) {
    if (!is_needed[id] || is_replaced(nodes[id])) continue;
    std::ranges::for_each(nodes[id].inputs(), need);
    for (const Node& control : nodes[id].control_inputs()) is_needed[control.id()] = true;
  }

  const bool writes = std::ranges::any_of(
      nodes, [&](const Node& node) { return is_needed[node.id()] && node.op().kind == OpKind::stateful; });
  for (const Node& node : nodes) {
    if (!is_needed[node.id()]) continue;
    const OriginScope original(origin_of(node));
    if (is_replaced(node)) {
      const Output replacement = stand_in(node);
      substitute(node.output(), replacement);
      nodes_[node.id()] = replacement.node();
      continue;
    }
    std::vector<Output> inputs;
    for (const Output& input : node.inputs()) inputs.push_back((*this)[input]);
    if (adjust_inputs) adjust_inputs(node, inputs);
    std::vector<Node> controls;
    for (const Node& control : node.control_inputs()) controls.push_back(nodes_.at(control.id()));
    const Scope after = target_.control_dependencies(controls);
    const std::string name = target_.scope_path() + node.name();
    // Where no variable is written, a read needs no copy, and more programs know Identity.
    const OpDef& op = !writes && is_op(node, {"Snapshot"}) ? builtin_op("Identity") : node.op();
    const Node& copy = nodes_[node.id()] =
        target_.add(op, inputs, node.attrs(), target_.contains(name) ? node.name() : name + '/');
    for (const Output& output : copy.outputs())
      tensors_.emplace(std::pair(node.id(), output.index()), output);
  }
}

void GraphCopy::add_whole_model(const Chooser& is_replaced, const StandIn& stand_in) {
  std::vector<Output> wanted;
  for (const std::vector<NamedTensor>& list : {aliases_of(source_), source_.inputs(), source_.outputs()}) {
    for (const NamedTensor& named : list) wanted.push_back(named.tensor);
  }
  add(wanted, is_replaced, stand_in);
  declare_ends(source_.outputs());
}

void GraphCopy::declare_ends(std::vector<NamedTensor> outputs) const {
  const auto copied = [&](std::vector<NamedTensor> list) {
    for (NamedTensor& named : list) named.tensor = (*this)[named.tensor];
    std::erase_if(list, [](const NamedTensor& named) { return !named.tensor; });
    return list;
  };
  for (const auto& [name, tensor] : copied(aliases_of(source_))) target_.alias(name, tensor);
  notes_of(target_).renamed_scopes = notes_of(source_).renamed_scopes;
  target_.declare_inputs(copied(source_.inputs()));
  target_.declare_outputs(copied(std::move(outputs)));
}

}  // namespace gradweave
