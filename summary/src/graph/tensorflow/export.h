// These take any graph. Only `write_graph_def` insists that TensorFlow could import it.
#pragma once

#include <gradweave/core/graph.h>

#include <filesystem>

namespace gradweave {

namespace proto {
class GraphDef;
}

/// Which constants a file holds. With `no_large_initial_values`, a large one that only initialises a variable
/// is written as a placeholder; logs and checkpoints would otherwise repeat the weights that a model began
/// with. With `small_only`, a constant above 1 KB has no value.
enum class Constants { all, no_large_initial_values, small_only };

/// `export_graph` for all but ONNX.
void write_graph_def(const Graph& graph, const std::filesystem::path& path);

/// A GraphDef, with the shapes that TensorBoard puts on edges, and loops as our own ops.
proto::GraphDef to_graph_def(const Graph& graph, Constants constants = Constants::all);
std::string serialize_graph(const Graph& graph);
/// A MetaGraphDef, from whose list of `variables` TensorFlow builds a saver.
std::string serialize_meta_graph(const Graph& graph, const std::vector<Variable>& variables,
                                 Constants constants = Constants::all);

}  // namespace gradweave
