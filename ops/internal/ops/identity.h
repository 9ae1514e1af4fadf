// A type's name does not tell what a node computes, since a user's own op may bear a built-in one's.
#pragma once

#include <gradweave/core/op.h>

#include <algorithm>

namespace gradweave {

bool is_builtin(const OpDef& op);

/// Whether the node is the built-in op of one of these types.
inline bool is_op(const Node& node, std::initializer_list<std::string_view> types) {
  return std::ranges::count(types, node.type()) > 0 && is_builtin(node.op());
}

}  // namespace gradweave
