// Adding a loss, metrics and a training step to a model's graph.
#include <gradweave/ops.h>

#include "core/ancestors.h"
#include "core/arithmetic.h"
#include "core/fail.h"
#include "distributed/combining.h"
#include "model/model_state.h"
#include "objectives/batch_mean.h"
#include "objectives/logits.h"
#include "ops/identity.h"
#include "ops/moving_statistics.h"
#include "optimizers/schedule_marks.h"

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

void add_metrics(detail::ModelState& model, const std::vector<Metric>& metrics, const Loss& loss,
                 const Output& output, const Output& target, std::vector<Output>& totals) {
  if (metrics.empty()) return;
  const Scope all = model.graph.scope("metrics");
  const Output predictions = declared(output, loss);
  for (const Metric& metric : metrics) {
    const Scope own = model.graph.scope(metric.name);
    const Output values = metric.build(predictions, target);
    if (!adds_up_over_batches(values, predictions, target)) {
      model.warn_once(
          fmt::format("the metric '{}' is made of a whole batch, so its score is a mean over batches and "
                      "changes with their size. "
                      "Give it one value for each row, or compute it from predict()",
                      metric.name));
    }
    totals.push_back(total_of(values, target));
  }
}

/// Batch normalisation trains in another way once it is frozen, or left out of the `variables` to train.
void renew_training_output(detail::ModelState& model, const std::optional<std::vector<Variable>>& variables) {
  std::vector<Variable> left_out;
  for (const Variable& variable : model.network->variables()) {
    const std::string key = gamma_of_statistic(variable.key());
    if (!variables || key.empty() || !model.graph.contains(key)) continue;
    const Variable gamma = model.graph.variable(key);
    if (!gamma.trainable() || std::ranges::count(*variables, gamma) > 0) continue;
    left_out.emplace_back(gamma).set_trainable(false);
  }
  const auto thaw = [](std::vector<Variable>* frozen) {
    for (const Variable& gamma : *frozen) gamma.set_trainable(true);
  };
  const std::unique_ptr<std::vector<Variable>, decltype(thaw)> until_return(&left_out, thaw);
  if (std::vector<bool> flags = model.trainable_flags(); flags != model.trainable) {
    model.training_output = (*model.network)(model.inputs[0], Mode::training);
    model.trainable = std::move(flags);
  }
}

/// Notes what `fit` has to know of the nodes that a step runs.
void survey_step(const Graph& graph, detail::CompiledModel& compiled) {
  const std::vector<Node> nodes = ancestors({compiled.train});
  std::set<int> written;
  for (const Node& node : nodes) {
    compiled.fingerprint = mix_hash(compiled.fingerprint, hash_text(node.name()));
    if (is_op(node, {"Const"}) && node.output().shape() == Shape{})
      compiled.fingerprint =
          mix_hash(compiled.fingerprint, hash_text(to_string(node.output().known_value())));
    if (node.attrs().contains(first_rate_attr)) compiled.schedules.push_back(node.output());
    if (node.op().kind != OpKind::stateful) continue;
    for (const Output& input : node.inputs()) {
      if (input.node().op().kind == OpKind::variable && is_floating(input.dtype()) &&
          written.insert(input.node().id()).second)
        compiled.written.push_back(graph.variable(input.node().name()));
    }
  }
  for (const StatisticUpdate& update : statistic_updates(graph)) {
    // The layer writes `moving -= (moving - of_batch) * (1 - momentum)`.
    const Node storage = update.write.input(0).node(), move = update.write.input(1).node();
    if (!std::ranges::binary_search(nodes, update.source.id(), {}, &Node::id) ||
        !written.contains(storage.id()) || !is_op(move, {"Mul"}) || !is_op(move.input(0).node(), {"Sub"}) ||
        !move.input(1).known_value()) {
      continue;
    }
    compiled.statistics.push_back({graph.variable(storage.name()), move.input(0).node().input(1),
                                   1 - move.input(1).known_value().item<double>()});
  }
}

}  // namespace

void Model::compile(const Optimizer& optimizer, const Loss& loss, const std::vector<Metric>& metrics,
                    MinimizeOptions options) {
  detail::ModelState& model = *state_;
  detail::CompiledModel compiled{.target_kind = loss.targets,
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
  renew_training_output(model, options.variables);

  const Output target = compiled.target = make_target(model.output, loss);
  std::string loss_scope;
  const Output mean_loss = model.graph.scoped("loss", [&] {
    loss_scope = model.graph.scope_path();
    const Output values = loss.build(model.training_output, target);
    compiled.training_totals.push_back(total_of(values, target));
    return reduce_mean(values);
  });
  add_metrics(model, metrics, loss, model.training_output, target, compiled.training_totals);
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
    add_metrics(model, metrics, loss, model.output, target, compiled.inference_totals);
  });
  options.global_step = model.step;
  options.check_finite = true;
  const auto earlier_variables = std::ssize(model.graph.variables());
  compiled.train = model.graph.scoped("train", [&] { return optimizer.minimize(mean_loss, options); });
  const std::vector<Variable> variables = model.graph.variables();
  compiled.slots.assign(variables.begin() + earlier_variables, variables.end());
  model.all_slots.insert(model.all_slots.end(), compiled.slots.begin(), compiled.slots.end());
  compiled.first_step = model.session.value(model.step).item<int64_t>();
  survey_step(model.graph, compiled);
  model.compiled = std::move(compiled);
}

}  // namespace gradweave
