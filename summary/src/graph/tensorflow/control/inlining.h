#pragma once

#include <gradweave/core/op.h>
#include <gradweave/proto/graph.pb.h>

namespace gradweave {

/// Puts the body of its function in the place of each call that `tensors` need, in that order, and renames
/// them to what then gives their values. A body's nodes keep their names where those are free. Drops the
/// library. While and If get the form of bodies.h.
void inline_calls(proto::MetaGraphDef& message, const std::vector<std::string*>& tensors,
                  std::span<const OpDef> own_ops);

/// From each call's outputs to the tensors that give their values.
using Redirections = std::map<std::string, std::string>;

Redirections inline_all_calls(proto::MetaGraphDef& message, std::span<const OpDef> own_ops);

}  // namespace gradweave
