#include <fmt/format.h>
#include <gradweave/summary.h>

#include "commands.h"
#include "model.h"
#include "output.h"

namespace gradweave::command {

void freeze_graph(const FreezeCall& call) {
  const Graph graph = import_model(call.graph, call.checkpoint, call.signature);
  std::vector<Output> outputs;
  std::vector<Node> nodes;
  for (const std::string& name : call.outputs) outputs.push_back(graph.tensor(name));
  for (const NamedTensor& output : call.outputs.empty() ? graph.outputs() : std::vector<NamedTensor>())
    outputs.push_back(output.tensor);
  for (const Output& output : outputs) nodes.push_back(output.node());

  Session session(graph);
  const std::vector<Variable> variables = variables_needed_by(nodes);
  if (!call.checkpoint.empty()) {
    restore(session, Checkpoint(call.checkpoint), {.variables = variables});
  } else if (!variables.empty() && !is_whole_model(graph)) {
    throw Error(fmt::format("the outputs need the variable '{}'; give --checkpoint", variables[0].key()));
  }
  const Graph frozen = freeze(session, outputs);
  export_graph(frozen, call.out);
  // Standard output may be the file.
  fmt::print(stderr, "{}: kept {} of {} nodes, and made constants of {} variables\n", printable(call.out),
             frozen.node_count(), graph.node_count(), variables.size());
}

}  // namespace gradweave::command
