#include <fmt/format.h>
#include <gradweave/summary.h>

#include "commands.h"
#include "feeds.h"
#include "model.h"
#include "output.h"

namespace gradweave::command {
namespace {

struct Frozen {
  Graph graph;
  size_t variables;
};

/// In the graph that `fit` logs, scores read the predictions. Those are named just outside its `inference`.
std::vector<Output> predictions_of(const Graph& graph) {
  const auto is_inside = [](const Node& node) { return node.name().starts_with("inference/"); };
  std::vector<Output> outputs;
  for (const Node& node : is_whole_model(graph) ? std::vector<Node>() : graph.nodes()) {
    if (node.type() == "Identity" && !is_inside(node) && is_inside(node.input(0).node()))
      outputs.push_back(node.output());
  }
  if (!outputs.empty()) return outputs;
  for (const NamedTensor& output : graph.outputs()) outputs.push_back(output.tensor);
  return outputs;
}

Frozen frozen_as_asked(const Graph& graph, const FreezeCall& call) {
  std::vector<Output> outputs;
  std::vector<Node> nodes;
  for (const std::string& name : call.outputs) outputs.push_back(graph.tensor(name));
  if (outputs.empty()) outputs = predictions_of(graph);
  for (const Output& output : outputs) nodes.push_back(output.node());

  Session session(graph);
  const std::vector<Variable> variables = variables_needed_by(nodes);
  if (!call.checkpoint.empty() && !graph.variables().empty()) {
    restore(session, Checkpoint(call.checkpoint), {.variables = variables});
  } else if (!variables.empty() && !is_whole_model(graph)) {
    throw Error(fmt::format("the outputs need the variable '{}'; give --checkpoint", variables[0].key()));
  }
  return {freeze(session, outputs), variables.size()};
}

}  // namespace

void freeze_graph(const FreezeCall& call) {
  const Graph graph = import_model(call.graph, call.checkpoint, call.signature);
  const Frozen frozen = frozen_as_asked(graph, call);
  export_graph(frozen.graph, call.out);
  // Standard output may be the file.
  fmt::print(stderr, "{}: kept {} of {} nodes, and made constants of {} variables\n", printable(call.out),
             frozen.graph.node_count(), graph.node_count(), frozen.variables);
}

void quantize_graph(const QuantizeCall& call) {
  const Graph frozen = frozen_as_asked(import_model(call.graph, call.checkpoint, call.signature), call).graph;
  const Quantized result = quantize(frozen, read_feeds(frozen, call.feeds), {.tolerance = call.tolerance});
  export_graph(result.graph, call.out);
  fmt::print("{}: {} of {} layers are in int8\n", printable(call.out), result.int8_layers.size(),
             result.int8_layers.size() + result.float_layers.size());
  for (const std::string& layer : result.float_layers) fmt::print("left in float32: {}\n", printable(layer));
  for (const auto& [output, distance] : result.movements)
    fmt::print("{} moved by {:.2f}%\n", printable(output), 100 * distance);
}

}  // namespace gradweave::command
