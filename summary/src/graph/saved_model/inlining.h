#pragma once

#include <gradweave/proto/graph.pb.h>

namespace gradweave {

/// Puts the body of its function in the place of each call that `tensors` need, in that order, and renames
/// them to what then gives their values. A body's nodes keep their names where those are free. Drops the
/// library.
void inline_calls(proto::MetaGraphDef& message, const std::vector<std::string*>& tensors);

}  // namespace gradweave
