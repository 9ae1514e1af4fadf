// These take any graph. Only `export_graph` insists that TensorFlow could import it.
#pragma once

#include <gradweave/core/graph.h>

namespace gradweave {

/// With `small_only`, a large constant that only initialises a variable is written as a placeholder. Logs and
/// checkpoints would otherwise repeat the weights that a model began with.
enum class InitialValues { all, small_only };

/// A GraphDef, with the shapes that TensorBoard puts on edges.
std::string serialize_graph(const Graph& graph, InitialValues values = InitialValues::all);
/// A MetaGraphDef, from whose list of `variables` TensorFlow builds a saver.
std::string serialize_meta_graph(const Graph& graph, const std::vector<Variable>& variables,
                                 InitialValues values = InitialValues::all);

}  // namespace gradweave
