// The graph as TensorBoard gets it.
#pragma once

#include <gradweave/proto/graph.pb.h>

#include "graph/tensorflow/export.h"

namespace gradweave {

/// On a Const that has no value.
inline constexpr const char* left_out_attr = "_gradweave_left_out";

/// The graph with each node's line, with the names of `names_on_board`, and with a palette.
proto::GraphDef to_board_graph(const Graph& graph, Constants constants);
/// Makes that the graph itself again. Any other stays as it is.
void undo_board_changes(proto::GraphDef& message);

}  // namespace gradweave
