// The one form into which While and If, and the frames of TensorFlow 1, are brought before the import. A
// body's nodes lie in the graph itself, and read what is outside directly.
//
//     _While   initial states | arguments | the condition on the arguments | next states
//     _If      condition | results if true | results if false
//
// Each node has a depth: the number of bodies that it lies in. A body is all that lies behind its results and
// deeper than its owner. A state that does not change has its initial value for an argument.
#pragma once

#include "graph/tensorflow/attr_proto.h"

namespace gradweave::tf {

inline constexpr std::string_view loop_type = "_While";
inline constexpr std::string_view branch_type = "_If";
inline constexpr std::string_view argument_type = "_Argument";

/// A loop's condition is built twice, so the work doubles with each level.
inline constexpr int deepest_body = 12;

inline int depth_of(const proto::NodeDef& node) {
  return static_cast<int>(std::clamp<int64_t>(attr_of(node, "_depth").i(), 0, deepest_body + 1));
}

inline void set_depth(proto::NodeDef& node, int depth) {
  if (depth > 0) set_attr(node, "_depth", int64_t{depth});
}

}  // namespace gradweave::tf
