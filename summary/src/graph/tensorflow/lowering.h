// A few nodes that run here have no kernel in TensorFlow, or one that passes over an attribute. Files get
// other nodes in their place.
#pragma once

#include <gradweave/core/node.h>

namespace gradweave {

/// The node's result, built in a new graph whose first nodes are placeholders for its inputs. No tensor if
/// TensorFlow can run the node as it is, or if there is no other way.
Output lowered(const Node& node);

/// Why TensorFlow could run the node in no form, or "".
std::string_view why_not_portable(const Node& node);

}  // namespace gradweave
