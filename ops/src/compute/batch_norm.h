// Batch normalisation as two stages: per-channel coefficients, and an affine map of every element.
#pragma once

#include "support/shape_rules.h"

namespace gradweave {

/// Takes FusedBatchNormV3's inputs. Gives its outputs 1 to 4, and then the factor of y = (x - mean) factor +
/// offset, whose mean is the third of those.
Kernel batch_norm_statistics(const OpContext& context);

/// For a FusedBatchNormGradV3. Takes each channel's sums of dy and of dy (x - mean), the scale and the
/// variance. Gives the scale's gradient, and then a, b and c of dx = dy a + (x - mean) b + c.
Kernel batch_norm_gradient_factors(const OpContext& context);

/// Both stages in one kernel.
Kernel prepare_batch_norm(const OpContext& context);
Kernel prepare_batch_norm_gradient(const OpContext& context);

}  // namespace gradweave
