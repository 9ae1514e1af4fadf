// An optimizer's step on only those rows of a table that were looked up.
#pragma once

#include "compute/optimizer_step.h"

namespace gradweave {

/// Takes the rows and segments of each term. Gives the segments that occur, followed by -1, and their sums.
Kernel sum_occurring_segments(const Infos& segment_lists, const TensorInfo& table, int64_t count);

/// Takes the inputs of the step, with those sums for its gradient, and last the `count` segments.
Kernel row_step_kernel(const OptimizerStep& rule, DType dtype, int64_t count, int64_t width);

}  // namespace gradweave
