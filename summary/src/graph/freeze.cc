#include <gradweave/core/sources.h>
#include <gradweave/ops/table.h>
#include <gradweave/summary/graph_file.h>

#include "core/ancestors.h"
#include "core/fail.h"
#include "core/session_access.h"
#include "ops/identity.h"

namespace gradweave {
namespace {

bool writes_variable(const OpDef& op) {
  return op.inputs.starts_with("ref ") || op.inputs.starts_with("out ");
}

}  // namespace

std::vector<Variable> variables_needed_by(const std::vector<Node>& nodes) {
  for (const Node& node : nodes) {
    if (node.graph() != nodes[0].graph()) fail("'{}' belongs to another graph", node.name());
  }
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

  // In one go, since another thread may be training.
  std::vector<Tensor> values;
  read_session(session, variables_needed_by(wanted),
               [&](std::span<const Tensor> stored, const RandomCounters&) {
                 std::ranges::transform(stored, std::back_inserter(values), &Tensor::clone);
               });
  auto next_value = values.begin();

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
      const Tensor& value = *next_value++;
      copies[node.id()] =
          frozen.add(builtin_op("Const"), {}, {{"dtype", value.dtype()}, {"value", value}}, name);
    } else {
      // With no write left, a read needs no copy, and more programs know Identity.
      const OpDef& op = is_op(node, {"Snapshot"}) ? builtin_op("Identity") : node.op();
      copies[node.id()] = frozen.add(op, inputs, node.attrs(), name);
    }
  }
  return frozen;
}

}  // namespace gradweave
