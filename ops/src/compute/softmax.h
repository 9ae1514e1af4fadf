// The kernels of softmax and its cross-entropies, which never take the logarithm of a probability.
#pragma once

#include <gradweave/core.h>

namespace gradweave {

Kernel prepare_softmax(const OpContext& context);
Kernel prepare_log_softmax(const OpContext& context);
Kernel prepare_cross_entropy(const OpContext& context);
Kernel prepare_sparse_cross_entropy(const OpContext& context);

}  // namespace gradweave
