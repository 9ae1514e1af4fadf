#pragma once

#include <gradweave/summary.h>

namespace gradweave::command {

/// A checkpoint for an ONNX model is meant for its weights, so they become variables.
inline Graph import_model(const std::string& path, const std::string& checkpoint) {
  Graph graph = import_graph(path);
  const bool is_onnx = !graph.outputs().empty() && graph.has_alias(graph.outputs()[0].name);
  return checkpoint.empty() || !is_onnx ? graph : import_graph(path, {.trainable = true});
}

}  // namespace gradweave::command
