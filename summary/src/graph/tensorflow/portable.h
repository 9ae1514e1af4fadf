// A few nodes that run here have no kernel in TensorFlow, or one that passes over an attribute. Files get
// other nodes in their place.
#pragma once

#include <gradweave/core/node.h>
#include <gradweave/proto/graph.pb.h>

namespace gradweave {

using NodeDefs = google::protobuf::RepeatedPtrField<proto::NodeDef>;

/// Adds the node, or those that stand for it. The last has its name.
void encode_portably(const Node& node, NodeDefs& message);

/// Why TensorFlow could run the node in no form, or "".
std::string_view why_not_portable(const Node& node);

}  // namespace gradweave
