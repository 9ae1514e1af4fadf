#pragma once

#include <gradweave/core/op.h>

namespace gradweave {

/// Of the attributes that begin with an underscore, which TensorFlow carries along unread, only those with
/// this stem go into files and come out of them.
inline constexpr std::string_view own_attr_stem = "_gradweave_";
/// On a variable that is not trainable, since a GraphDef has no collections to say so.
inline constexpr const char* frozen_attr = "_gradweave_frozen";
/// On a file's first node: `GraphNotes::renamed_scopes`, pair after pair.
inline constexpr const char* renamed_scopes_attr = "_gradweave_renamed_scopes";

/// Whether it passes between a node and its NodeDef as it is.
inline bool is_stored_attr(std::string_view name) {
  return !name.starts_with('_') ||
         (name.starts_with(own_attr_stem) && name != frozen_attr && name != renamed_scopes_attr);
}

/// Our op of this TensorFlow type, summaries included, or null.
const OpDef* find_known_op(std::string_view type);

/// Stands for an imported op that we cannot run. Its outputs are what these attributes say.
OpDef unsupported_op(std::string_view type);
inline constexpr std::string_view output_types_attr = "_output_types";
inline constexpr std::string_view output_shapes_attr = "_output_shapes";

}  // namespace gradweave
