#include <gradweave/ops.h>
#include <gradweave/ops/layers.h>

#include "layers/layer_checks.h"
#include "ops/moving_statistics.h"

namespace gradweave {

BatchNorm::BatchNorm(BatchNormOptions options, std::string_view name)
    : Layer("batch_norm", name), options_(options) {
  if (!(options.momentum >= 0 && options.momentum <= 1))
    fail("BatchNorm needs a momentum from 0 to 1, not {}", options.momentum);
}

Output BatchNorm::apply(const Output& x) const {
  const Shape channels{feature_count(x)};
  const Variable gamma = weight("gamma", channels, init::ones());
  const Variable beta = weight("beta", channels, init::zeros());
  const Variable mean = weight("moving_mean", channels, init::zeros(), false);
  const Variable variance = weight("moving_variance", channels, init::ones(), false);
  if (!is_training() || !gamma.trainable())
    return batch_norm_with(x, gamma, beta, mean, variance, {options_.epsilon});

  const BatchNormResult batch = normalize(x, gamma, beta, {options_.epsilon});
  const Scope scope = x.graph().scope("moving_statistics");
  const auto follow = [&](const Variable& moving, const Output& current) {
    const Output move = (moving - current) * (1 - options_.momentum);
    return x.graph().add(builtin_op("AssignSub"), {moving.ref(), move}, {{moving_statistic_attr, true}});
  };
  group({follow(mean, batch.mean), follow(variance, batch.variance)}, "update");
  return batch.output;
}

LayerNorm::LayerNorm(NormOptions options, std::string_view name)
    : Layer("layer_norm", name), options_(options) {}

Output LayerNorm::apply(const Output& x) const {
  const Variable gamma = weight("gamma", {feature_count(x)}, init::ones());
  return layer_norm(x, gamma, weight("beta", gamma.shape(), init::zeros()), options_);
}

}  // namespace gradweave
