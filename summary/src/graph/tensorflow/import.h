#pragma once

#include <gradweave/proto/graph.pb.h>
#include <gradweave/summary/graph_file.h>

namespace gradweave {

/// A plain GraphDef is a MetaGraphDef without collections.
Graph build_graph(proto::MetaGraphDef message, const ImportOptions& options);

}  // namespace gradweave
