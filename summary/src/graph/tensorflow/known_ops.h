#pragma once

#include <gradweave/core/op.h>

namespace gradweave {

/// Our op of this TensorFlow type, summaries included, or null.
const OpDef* find_known_op(std::string_view type);

/// Stands for an imported op that we cannot run. Its outputs are what these attributes say.
OpDef unsupported_op(std::string_view type);
inline constexpr std::string_view output_types_attr = "_output_types";
inline constexpr std::string_view output_shapes_attr = "_output_shapes";

}  // namespace gradweave
