// These take any graph. Only `write_graph_def` insists that TensorFlow could import it.
#pragma once

#include <gradweave/core/graph.h>

#include <filesystem>

namespace gradweave {

/// With `small_only`, a large constant that only initialises a variable is written as a placeholder. Logs and
/// checkpoints would otherwise repeat the weights that a model began with.
enum class InitialValues { all, small_only };

/// `export_graph` for all but ONNX.
void write_graph_def(const Graph& graph, const std::filesystem::path& path);

/// A GraphDef, with the shapes that TensorBoard puts on edges, and loops as our own ops.
std::string serialize_graph(const Graph& graph, InitialValues values = InitialValues::all);
/// A MetaGraphDef, from whose list of `variables` TensorFlow builds a saver.
std::string serialize_meta_graph(const Graph& graph, const std::vector<Variable>& variables,
                                 InitialValues values = InitialValues::all);

}  // namespace gradweave
