#pragma once

#include <gradweave/core/error.h>
#include <gradweave/summary.h>

namespace gradweave::command {

/// Whether the file names the model's outputs, as ONNX and a SavedModel do. Then it has all its weights.
inline bool is_whole_model(const Graph& graph) {
  return !graph.outputs().empty() && graph.has_alias(graph.outputs()[0].name);
}

/// A checkpoint for a model without variables is meant for its constants.
inline Graph import_model(const std::string& path, const std::string& checkpoint,
                          const std::string& signature) {
  Graph graph = import_graph(path, {.signature = signature});
  if (checkpoint.empty() || !graph.variables().empty()) return graph;
  return import_graph(path, {.signature = signature, .weights = checkpoint});
}

/// The log leaves large constants out, so it must not become the last graph of a training's folder.
inline summary::Writer log_graph(const Graph& graph, const std::filesystem::path& source,
                                 const std::filesystem::path& logdir) {
  const bool is_event_file = source.filename().string().find("tfevents") != std::string::npos;
  const std::filesystem::path read = weakly_canonical(absolute(source));
  const std::filesystem::path inside = relative(absolute(logdir), is_event_file ? read.parent_path() : read);
  if (!inside.empty() && *inside.begin() != "..")
    throw Error("--logdir would hide the graph that was read from there; give a folder outside");
  if (!find_checkpoints(logdir).empty())
    throw Error("--logdir would hide the graph of the training that it holds; give a new folder");
  return {logdir, graph, {.large_constants = false}};
}

}  // namespace gradweave::command
