#pragma once

#include "support/window.h"

namespace gradweave {

/// For max and average pools, and their gradients.
Kernel prepare_pool(const OpContext& context);
Kernel byte_max_pool_kernel(const kernels::Window& window, int64_t batch, DType dtype);
/// For MaxPoolGradGrad.
Kernel prepare_pool_winners(const OpContext& context);

kernels::Pool2x2Shape pool2x2_shape(const Shape& images, const Shape& pooled);
/// A 2x2 max pool's gradient, from the pooled gradient and the winners.
Kernel unpool2x2_kernel(const Shape& images, const Shape& pooled);

}  // namespace gradweave
