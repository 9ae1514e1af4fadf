#pragma once

#include "support/shape_rules.h"

namespace gradweave {

/// Reduces input 0 over sorted, distinct axes. `op` is Sum, Prod, Max, Min, All or Any.
Kernel reduction_kernel(const std::string& op, const TensorInfo& input, const Dims& axes);

/// Adds up `parts` arrays of `count` elements that lie one after another, always in the same order.
void sum_parts(DType dtype, const void* first_part, void* sum, int64_t parts, int64_t count);

}  // namespace gradweave
