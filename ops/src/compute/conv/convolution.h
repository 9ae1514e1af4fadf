// The general kernels of a convolution and its gradients. method.h has the tuned ones for float32.
#pragma once

#include "support/window.h"

namespace gradweave {

Kernel prepare_convolution(const OpContext& context);
Kernel prepare_depthwise(const OpContext& context);

/// A filter's gradient is summed over this many chunks of the batch at most, whatever the number of threads.
inline constexpr int64_t most_filter_chunks = 32;

}  // namespace gradweave
