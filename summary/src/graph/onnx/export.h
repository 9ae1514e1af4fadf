#pragma once

#include <gradweave/core/graph.h>

namespace gradweave::onnx {

/// A model from the graph's inputs to its outputs. Throws with all the ops that ONNX cannot express.
std::string serialize_model(const Graph& graph);

}  // namespace gradweave::onnx
