#include <gradweave/ops.h>

#include "distributed/combining.h"

namespace gradweave {

SyncBatchNorm::SyncBatchNorm(World world, BatchNormOptions options, std::string_view name)
    : BatchNorm(options, name), world_(world) {}

/// The statistics that it returns are this rank's share, since the optimizer averages them.
BatchNormResult SyncBatchNorm::normalize(const Output& x, const Output& gamma, const Output& beta,
                                         NormOptions options) const {
  if (world_.size() == 1) return BatchNorm::normalize(x, gamma, beta, options);
  const Output rows = reshape(x, {-1, gamma.shape()[0]});
  const Output own_mean = reduce_mean(rows, 0), mean = world_.mean(own_mean);
  const Output own_variance = reduce_mean(square(rows - mean), 0);
  const Output count = combine(world_, {cast(dim(rows, 0), x.dtype())}, Combine::sum)[0];
  return {batch_norm_with(x, gamma, beta, mean, world_.mean(own_variance), options), stop_gradient(own_mean),
          stop_gradient(own_variance * (count / maximum(count - 1, 1)))};
}

}  // namespace gradweave
