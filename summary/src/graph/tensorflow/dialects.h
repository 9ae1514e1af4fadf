#pragma once

#include <gradweave/proto/graph.pb.h>

namespace gradweave {

/// Respells the ops of early TensorFlow, and the resource variables of TensorFlow 2, as the ops of our table
/// that mean the same. Every node keeps its name.
void translate_dialects(proto::GraphDef& graph);

}  // namespace gradweave
