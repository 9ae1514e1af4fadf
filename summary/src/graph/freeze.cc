#include <gradweave/core/sources.h>
#include <gradweave/ops/table.h>
#include <gradweave/summary/graph_file.h>

#include "core/fail.h"

namespace gradweave {
namespace {

/// `wanted` and all that they depend on, in order of creation.
std::vector<Node> ancestors(const std::vector<Node>& wanted) {
  if (wanted.empty()) return {};
  const Graph graph = wanted[0].graph();
  std::vector<bool> is_needed(graph.node_count());
  for (const Node& node : wanted) {
    if (node.graph() != graph) fail("'{}' belongs to another graph", node.name());
    is_needed[node.id()] = true;
  }
  std::vector<Node> nodes = graph.nodes();
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    if (!is_needed[node->id()]) continue;
    for (const Output& input : node->inputs()) is_needed[input.node().id()] = true;
    for (const Node& control : node->control_inputs()) is_needed[control.id()] = true;
  }
  std::erase_if(nodes, [&](const Node& node) { return !is_needed[node.id()]; });
  return nodes;
}

bool writes_variable(const OpDef& op) {
  return op.inputs.starts_with("ref ") || op.inputs.starts_with("out ");
}

}  // namespace

std::vector<Variable> variables_needed_by(const std::vector<Node>& nodes) {
  std::vector<Variable> variables;
  for (const Node& node : ancestors(nodes)) {
    if (node.op().kind == OpKind::variable) variables.push_back(node.graph().variable(node.name()));
  }
  return variables;
}

Graph freeze(Session& session, const std::vector<Output>& outputs) {
  if (outputs.empty()) fail("freeze() needs at least one output");
  const Graph graph = session.graph();
  if (outputs[0].graph() != graph) fail("'{}' is not of the session's graph", outputs[0].name());
  std::vector<Node> wanted;
  for (const Output& output : outputs) wanted.push_back(output.node());

  Graph frozen({.seed = graph.seed()});
  std::vector<Node> copies(graph.node_count());
  for (const Node& node : ancestors(wanted)) {
    if (writes_variable(node.op())) {
      fail("cannot freeze: the outputs need {} '{}', which writes a variable", node.type(), node.name());
    }
    std::vector<Output> inputs;
    for (const Output& input : node.inputs())
      inputs.push_back(copies[input.node().id()].output(input.index()));
    std::vector<Node> controls;
    for (const Node& control : node.control_inputs()) controls.push_back(copies[control.id()]);

    const Scope after = frozen.control_dependencies(controls);
    const std::string name = node.name() + '/';
    if (node.op().kind == OpKind::variable) {
      copies[node.id()] = constant(frozen, session.value(graph.variable(node.name())), name).node();
    } else {
      // With no write left, a read needs no copy, and more programs know Identity.
      const OpDef& op = node.type() == "Snapshot" ? builtin_op("Identity") : node.op();
      copies[node.id()] = frozen.add(op, inputs, node.attrs(), name);
    }
  }
  return frozen;
}

}  // namespace gradweave
