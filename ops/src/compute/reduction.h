#pragma once

#include "support/shape_rules.h"

namespace gradweave {

/// Reduces input 0 over sorted, distinct axes. `op` is Sum, Prod, Max, Min, All or Any.
Kernel reduction_kernel(const std::string& op, const TensorInfo& input, const Dims& axes);

/// The mean of int32 or int64, rounded towards zero. Its sums cannot overflow.
Kernel integer_mean_kernel(const TensorInfo& input, const Dims& axes, int64_t results);

/// Half the sum of the squares of input 0.
Kernel prepare_l2_loss(const OpContext& context);

/// Adds up `parts` arrays of `count` elements that lie one after another, always in the same order.
void sum_parts(DType dtype, const void* first_part, void* sum, int64_t parts, int64_t count);

}  // namespace gradweave
