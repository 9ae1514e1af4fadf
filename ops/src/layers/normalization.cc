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

GroupNorm::GroupNorm(int64_t groups, NormOptions options, std::string_view name)
    : Layer("group_norm", name), groups_(positive(groups, "GroupNorm", "groups")), options_(options) {
  if (!(options.epsilon >= 0)) fail("GroupNorm needs an epsilon of 0 or more, not {}", options.epsilon);
}

Output GroupNorm::apply(const Output& x) const {
  const int64_t channels = feature_count(x), members = channels / groups_;
  require_input(channels % groups_ == 0, x, fmt::format("channels that fall into {} equal groups", groups_));
  const Variable gamma = weight("gamma", {channels}, init::ones());
  const Variable beta = weight("beta", {channels}, init::zeros());
  // Over the places first, so that each pass over the whole input has all channels as its inner loop.
  const auto group_mean = [&](const Output& values) {
    const Output by_channel = reshape(reduce_mean(values, 1), {-1, groups_, members});
    const Output by_group = reduce_mean(by_channel, 2, {.keep_dims = true});
    return reshape(tile(by_group, {1, 1, members}), {-1, 1, channels});
  };
  const Output places = reshape(x, {dim(x, 0), -1, channels});
  const Output centred = places - group_mean(places);
  const Output factor = rsqrt(group_mean(square(centred)) + options_.epsilon) * gamma;
  return reshape(centred * factor + beta, shape_of(x));
}

RMSNorm::RMSNorm(RMSNormOptions options, std::string_view name) : Layer("rms_norm", name), options_(options) {
  if (!(options.epsilon >= 0)) fail("RMSNorm needs an epsilon of 0 or more, not {}", options.epsilon);
}

Output RMSNorm::apply(const Output& x) const {
  const Variable scale = weight("scale", {feature_count(x)}, init::ones());
  return x * rsqrt(reduce_mean(square(x), -1, {.keep_dims = true}) + options_.epsilon) * scale;
}

}  // namespace gradweave
