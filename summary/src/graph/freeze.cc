#include <gradweave/core/sources.h>
#include <gradweave/summary/graph_file.h>

#include "core/ancestors.h"
#include "core/fail.h"
#include "core/session_access.h"
#include "core/structural_ops.h"
#include "graph/copy.h"
#include "graph/queries.h"

namespace gradweave {
namespace {

bool writes_variable(const OpDef& op) {
  return op.inputs.starts_with("ref ") || op.inputs.starts_with("out ");
}

/// By the model's own names for them, where it has any.
std::vector<NamedTensor> with_names(const std::vector<Output>& outputs) {
  std::vector<NamedTensor> known = outputs[0].graph().outputs(), named;
  std::ranges::copy(aliases_of(outputs[0].graph()), std::back_inserter(known));
  for (const Output& output : outputs) {
    const auto found = std::ranges::find(known, output, &NamedTensor::tensor);
    named.push_back({found != known.end()  ? found->name
                     : output.index() == 0 ? output.node().name()
                                           : output.name(),
                     output});
  }
  return named;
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
  const std::vector<Node> wanted = nodes_of(outputs);

  // In one go, since another thread may be training.
  std::vector<Tensor> values;
  read_session(session, variables_needed_by(wanted),
               [&](std::span<const Tensor> stored, const RandomCounters&) {
                 std::ranges::transform(stored, std::back_inserter(values), &Tensor::clone);
               });
  auto next_value = values.begin();

  for (const Node& node : ancestors(wanted)) {
    if (writes_variable(node.op()))
      fail("cannot freeze: the outputs need {} '{}', which writes a variable", node.type(), node.name());
  }

  Graph frozen({.seed = graph.seed()});
  GraphCopy copy(graph, frozen);
  std::vector<Output> kept = outputs;
  // A whole model keeps its inputs, also one that it does not read.
  if (std::ranges::equal(graph.outputs(), outputs, {}, &NamedTensor::tensor)) {
    for (const NamedTensor& input : graph.inputs()) {
      if (graph.has_alias(input.name)) kept.push_back(input.tensor);
    }
  }
  copy.add(
      kept, [](const Node& node) { return node.op().kind == OpKind::variable; },
      [&](const Node& node) { return shared_constant(frozen, *next_value++, node.name() + '/'); });
  copy.declare_ends(with_names(outputs));
  return frozen;
}

}  // namespace gradweave
