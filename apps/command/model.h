#pragma once

#include <gradweave/summary.h>

namespace gradweave::command {

/// Whether the file names the model's outputs, as ONNX and a SavedModel do. Then it has all its weights.
inline bool is_whole_model(const Graph& graph) {
  return !graph.outputs().empty() && graph.has_alias(graph.outputs()[0].name);
}

/// A checkpoint for an ONNX model is meant for its weights, so they become variables.
inline Graph import_model(const std::string& path, const std::string& checkpoint,
                          const std::string& signature) {
  Graph graph = import_graph(path, {.signature = signature});
  if (checkpoint.empty() || !is_whole_model(graph) || !graph.variables().empty()) return graph;
  return import_graph(path, {.trainable = true, .signature = signature});
}

/// The log leaves large constants out, so it must not become the last graph of the folder that was read.
inline summary::Writer log_graph(const Graph& graph, const std::filesystem::path& source,
                                 const std::filesystem::path& logdir) {
  if (std::error_code ignored; std::filesystem::equivalent(source, logdir, ignored))
    throw Error(
        "--logdir would hide the graph that was read from it; give a new folder, which may lie inside");
  return {logdir, graph, {.large_constants = false}};
}

}  // namespace gradweave::command
