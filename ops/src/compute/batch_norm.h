// Batch normalisation as two stages: per-channel coefficients, and an affine map of every element.
#pragma once

#include "support/shape_rules.h"

namespace gradweave {

/// Takes FusedBatchNormV3's inputs. Gives its outputs 1 to 4, and then the mean and the factor of
/// y = (x - mean) factor + offset.
Kernel batch_norm_statistics(const OpContext& context);

/// Takes FusedBatchNormGradV3's inputs. Gives the gradients of scale and offset, and then a, b and c of
/// dx = dy a + (x - mean) b + c.
Kernel batch_norm_gradient_sums(const OpContext& context);

/// Both stages in one kernel.
Kernel prepare_batch_norm(const OpContext& context);
Kernel prepare_batch_norm_gradient(const OpContext& context);

}  // namespace gradweave
