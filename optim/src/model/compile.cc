// Adding a loss, metrics and a training step to a model's graph.
#include <gradweave/ops.h>

#include "core/fail.h"
#include "distributed/combining.h"
#include "model/model_state.h"

namespace gradweave {
namespace {

Output make_target(const Output& predictions, const Loss& loss) {
  std::vector<int64_t> dims = predictions.shape().dims();
  if (std::ssize(dims) < 1 + loss.takes_class_numbers) {
    fail("the model's output has the shape {}, which lacks an axis for {}", predictions.shape(),
         dims.empty() ? "the batch" : "the classes");
  }
  if (loss.takes_class_numbers) dims.pop_back();
  return placeholder(predictions.graph(), "target", Shape(std::move(dims)),
                     loss.takes_class_numbers ? DType::int32 : predictions.dtype());
}

/// A sum, and not a mean, so that a count of hits stays a whole number.
Output total_of(const Output& values, const Output& target) {
  const Output reals = is_floating(values.dtype()) ? values : cast(values, DType::float32);
  const Output rows = cast(dim(target, 0), reals.dtype());
  const Output count = cast(element_count(reals), reals.dtype());
  return reduce_sum(reals) * (rows / count);
}

void add_metrics(const std::vector<Metric>& metrics, const Output& predictions, const Output& target,
                 std::vector<Output>& totals) {
  const Scope all = target.graph().scope("metrics");
  for (const Metric& metric : metrics) {
    const Scope own = target.graph().scope(metric.name);
    totals.push_back(total_of(metric.build(predictions, target), target));
  }
}

}  // namespace

void Model::compile(const Optimizer& optimizer, const Loss& loss, const std::vector<Metric>& metrics,
                    MinimizeOptions options) {
  detail::ModelState& model = *state_;
  detail::CompiledModel compiled{.placeholders = model.inputs,
                                 .names = {"loss"},
                                 .higher_is_better = {false},
                                 .world = optimizer.world()};
  if (!loss.build) fail("the loss has no function");
  for (const Metric& metric : metrics) {
    if (!metric.build || metric.name.starts_with("val_") ||
        std::ranges::count(compiled.names, metric.name) > 0) {
      fail("the metric '{}' needs a function, and a name of its own that does not begin with 'val_'",
           metric.name);
    }
    compiled.names.push_back(metric.name);
    compiled.higher_is_better.push_back(metric.higher_is_better);
  }
  // Batch normalisation trains in another way once it is frozen.
  if (std::vector<bool> flags = model.trainable_flags(); flags != model.trainable) {
    model.training_output = network()(model.inputs[0], Mode::training);
    model.trainable = std::move(flags);
  }

  const Output target = compiled.placeholders.emplace_back(make_target(model.output, loss));
  std::string loss_scope;
  const Output mean_loss = model.graph.scoped("loss", [&] {
    loss_scope = model.graph.scope_path();
    const Output values = loss.build(model.training_output, target);
    compiled.training_totals.push_back(total_of(values, target));
    return reduce_mean(values);
  });
  add_metrics(metrics, model.training_output, target, compiled.training_totals);
  compiled.training_totals = combine(compiled.world, compiled.training_totals, Combine::sum);
  // The sum is checked, so that all ranks throw or none does.
  model.graph.scoped(loss_scope, [&] {
    compiled.training_totals[0] = check_numerics(
        compiled.training_totals[0],
        "the loss is not finite; look for NaN in the data, scale the inputs, or lower the learning rate");
  });
  model.graph.scoped(model.inference_scope, [&] {
    compiled.inference_totals.push_back(
        model.graph.scoped("loss", [&] { return total_of(loss.build(model.output, target), target); }));
    add_metrics(metrics, model.output, target, compiled.inference_totals);
  });
  options.global_step = model.step;
  compiled.train = model.graph.scoped("train", [&] { return optimizer.minimize(mean_loss, options); });
  model.compiled = std::move(compiled);
}

}  // namespace gradweave
