#pragma once

#include "compute/strided_view.h"

namespace gradweave {

/// Output 0 is input 0, which is like `total`, with input 1 added to the view of it. If the two share their
/// memory, only the view is touched.
Kernel accumulation_kernel(const TensorInfo& total, StridedView view);

}  // namespace gradweave
