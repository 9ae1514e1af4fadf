#pragma once

#include <gradweave/core/op.h>

namespace gradweave {

/// Every op of `core` and `ops`, sorted by type.
const std::vector<const OpDef*>& builtin_ops();

/// The built-in op of this TensorFlow type, for `Graph::add`. Throws if there is none.
const OpDef& builtin_op(std::string_view type);

/// The instruction set that the kernels use: "x86-64", "x86-64-v3", "x86-64-v4" or "generic". It is the best
/// that the processor has, unless the environment variable GRADWEAVE_ISA names another.
std::string_view instruction_set();

}  // namespace gradweave
