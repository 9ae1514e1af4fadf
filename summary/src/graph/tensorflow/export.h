// These take any graph. Only `export_graph` insists that TensorFlow could import it.
#pragma once

#include <gradweave/core/graph.h>

namespace gradweave {

/// A GraphDef, with the shapes that TensorBoard puts on edges.
std::string serialize_graph(const Graph& graph);
/// A MetaGraphDef, from whose list of `variables` TensorFlow builds a saver.
std::string serialize_meta_graph(const Graph& graph, const std::vector<Variable>& variables);

}  // namespace gradweave
