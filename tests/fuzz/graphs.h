#pragma once

#include <gradweave/proto/graph.pb.h>

#include "readers.h"

namespace fuzz {

/// The rows of the op table with their gradients, whole training steps, and graphs that TensorFlow wrote.
Files graph_seeds();

/// Imports a graph in any format, and does what users do next.
void read_graph(std::string_view bytes);

/// Makes the readers of each placeholder know nothing of its shape until they run.
void hide_shapes(gw::proto::GraphDef& graph);

/// Changes what an op might trust: an attribute, a shape, a constant, an input or the op's type.
std::optional<std::string> mutate_graph(std::string_view bytes, Random& random);

}  // namespace fuzz
