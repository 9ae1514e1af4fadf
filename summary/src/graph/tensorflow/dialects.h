#pragma once

#include <gradweave/core/op.h>
#include <gradweave/proto/graph.pb.h>

namespace gradweave {

/// Respells the ops of early TensorFlow, and the resource variables of TensorFlow 2, as the ops of our table
/// that mean the same. Every node keeps its name, and those of the types in `own_ops` stay as they are.
void translate_dialects(proto::GraphDef& graph, std::span<const OpDef> own_ops);

}  // namespace gradweave
