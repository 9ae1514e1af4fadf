#include <fmt/format.h>
#include <gradweave/summary.h>

#include "commands.h"
#include "output.h"

namespace gradweave::command {

void freeze_graph(const FreezeCall& call) {
  const Graph graph = import_graph(call.graph);
  std::vector<Output> outputs;
  std::vector<Node> nodes;
  for (const std::string& name : call.outputs)
    nodes.push_back(outputs.emplace_back(graph.tensor(name)).node());

  Session session(graph);
  const std::vector<Variable> variables = variables_needed_by(nodes);
  restore(session, Checkpoint(call.checkpoint), {.variables = variables});
  const Graph frozen = freeze(session, outputs);
  export_graph(frozen, call.out);
  // Standard output may be the file.
  fmt::print(stderr, "{}: kept {} of {} nodes, and made constants of {} variables\n", printable(call.out),
             frozen.node_count(), graph.node_count(), variables.size());
}

}  // namespace gradweave::command
