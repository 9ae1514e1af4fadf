// Adding a loss, metrics and a training step to a model's graph.
#include <gradweave/ops.h>

#include <cmath>

#include "core/ancestors.h"
#include "core/arithmetic.h"
#include "core/fail.h"
#include "distributed/combining.h"
#include "model/model_state.h"
#include "ops/identity.h"
#include "ops/moving_statistics.h"
#include "optimizers/schedule_marks.h"

namespace gradweave {
namespace {

Output make_target(const Output& predictions, const Loss& loss, const std::string& name) {
  std::vector<int64_t> dims = predictions.shape().dims();
  if (std::ssize(dims) < 1 + loss.takes_class_numbers) {
    fail("the model's output has the shape {}, which lacks an axis for {}", predictions.shape(),
         dims.empty() ? "the batch" : "the classes");
  }
  if (loss.takes_class_numbers) dims.pop_back();
  return placeholder(predictions.graph(), name, Shape(std::move(dims)),
                     loss.takes_class_numbers ? DType::int32 : predictions.dtype());
}

void check_objective(const Objective& objective) {
  const Loss& loss = objective.loss;
  if (!loss.build) fail("the loss has no function");
  std::set<std::string> names{"loss"};
  for (const Metric& metric : objective.metrics) {
    if (!metric.build || metric.name.starts_with("val_") || !names.insert(metric.name).second) {
      fail("the metric '{}' needs a function, and a name of its own that does not begin with 'val_'",
           metric.name);
    }
  }
  const auto is_weight = [](double weight) { return weight >= 0 && std::isfinite(weight); };
  if (!is_weight(objective.weight) || !std::ranges::all_of(loss.class_weights, is_weight))
    fail("the weights of losses and classes must be numbers from 0 up");
  if (!loss.class_weights.empty() && !loss.takes_class_numbers && loss.targets == TargetKind::any)
    fail("class weights need a loss whose targets are classes");
  if (loss.ignored_label && loss.targets == TargetKind::categorical)
    fail("an ignored label needs class numbers as targets; take sparse_categorical_cross_entropy");
}

size_t place_of_output(const std::vector<NamedTensor>& outputs, const std::string& name) {
  if (name.empty() && outputs.size() == 1) return 0;
  const size_t place = std::ranges::find(outputs, name, &NamedTensor::name) - outputs.begin();
  if (place < outputs.size()) return place;
  std::string names;
  for (const NamedTensor& output : outputs)
    names += fmt::format("{}'{}'", names.empty() ? "" : ", ", output.name);
  if (name.empty())
    fail("the model has the outputs {}; say which a loss is for, with compile_outputs()", names);
  fail("the model has no output '{}'; it has {}", name, names);
}

/// The column that holds the targets of one of `count` objectives.
std::string target_column(const detail::ModelState& model, const std::string& output, size_t count) {
  if (!model.encoder) return model.latest_outputs ? output : "target";
  const std::vector<std::string>& targets = model.encoder->targets();
  if (std::ranges::count(targets, output) > 0) return output;
  if (count == 1 && targets.size() == 1) return targets[0];
  fail(
      "the encoder has no target for the output '{}'; list one in its option 'targets', or name each of "
      "several outputs after its own",
      output);
}

/// Adds the placeholders, and notes them in `feeding`.
std::vector<detail::FedObjective> feed_objectives(const detail::ModelState& model,
                                                  const std::vector<Objective>& objectives,
                                                  FeederOptions& feeding) {
  std::vector<detail::FedObjective> all;
  for (const Objective& objective : objectives) {
    check_objective(objective);
    const size_t place = place_of_output(model.inference.outputs, objective.output);
    const auto& [name, output] = model.inference.outputs[place];
    if (std::ranges::count(all, place, &detail::FedObjective::place) > 0)
      fail("the output '{}' has two objectives; return it under a second name for the other", name);
    if (objectives.size() > 1 && (name + '_').starts_with("val_"))
      fail("the scores of the output '{}' would look like those of validation; give it another name", name);
    const Output target =
        make_target(output, objective.loss, objectives.size() > 1 ? name + "_target" : "target");
    feeding.targets.push_back({target, target_column(model, name, objectives.size()), objective.loss.targets,
                               objective.loss.ignored_label});
    auto weights = std::ranges::find(feeding.weights, objective.row_weights, &WantedColumn::name);
    if (weights == feeding.weights.end() && !objective.row_weights.empty()) {
      weights = feeding.weights.insert(
          weights, {placeholder(model.graph, "row_weights", {any}, output.dtype()), objective.row_weights});
    }
    all.push_back(
        {objective, place, target, objective.row_weights.empty() ? Output() : weights->placeholder});
  }
  return all;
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
    model.training = model.apply(Mode::training);
    model.trainable = std::move(flags);
  }
}

/// Notes what `fit` has to know of the nodes that a step runs.
void survey_step(const Graph& graph, detail::CompiledModel& compiled) {
  const std::vector<Node> nodes = ancestors({compiled.step.train});
  std::set<int> written;
  for (const Node& node : nodes) {
    compiled.fingerprint = mix_hash(compiled.fingerprint, hash_text(node.name()));
    if (is_op(node, {"Const"}) && node.output().shape() == Shape{})
      compiled.fingerprint =
          mix_hash(compiled.fingerprint, hash_text(to_string(node.output().known_value())));
    if (node.attrs().contains(first_rate_attr)) compiled.schedules.push_back(node.output());
    if (node.attrs().contains(plateau_attr)) compiled.plateaus.push_back(node.output());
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

void note_scores(detail::ModelState& model, const detail::Scoring& scoring, detail::CompiledModel& compiled) {
  for (const std::string& warning : scoring.warnings) model.warn_once(warning);
  compiled.rules = scoring.rules;
  for (const detail::ScoreRule& rule : compiled.rules) {
    if (std::ranges::count(compiled.rules, rule.name, &detail::ScoreRule::name) > 1)
      fail("two scores are called '{}'; rename an output or a metric", rule.name);
  }
}

}  // namespace

void Model::compile(const Loss& loss, const std::vector<Metric>& metrics) {
  detail::ModelState& model = *state_;
  if (!model.step) {
    // The target and the loss would otherwise become the graph's ends.
    model.graph.declare_inputs(model.graph.inputs());
    model.graph.declare_outputs(model.inference.outputs);
  }
  detail::CompiledModel compiled;
  const auto fed = feed_objectives(model, {{.loss = loss, .metrics = metrics}}, compiled.feeding);
  const detail::Scoring scoring = model.graph.scoped(
      model.inference_scope, [&] { return build_scoring(fed, model.inference, model.inputs[0], World()); });
  note_scores(model, scoring, compiled);
  compiled.inference_totals = scoring.totals;
  model.compiled = std::move(compiled);
}

void Model::compile(const Optimizer& optimizer, const Loss& loss, const std::vector<Metric>& metrics,
                    MinimizeOptions options) {
  compile_outputs(optimizer, {{.loss = loss, .metrics = metrics}}, std::move(options));
}

void Model::compile_outputs(const Optimizer& optimizer, const std::vector<Objective>& objectives,
                            MinimizeOptions options) {
  detail::ModelState& model = state_->with_layers();
  if (objectives.empty() && model.training.added_losses.empty())
    fail("there is nothing to train for: give the model an objective, or call add_loss() in it");
  if (options.accumulate < 1) fail("'accumulate' must be at least 1, not {}", options.accumulate);
  if (!(options.average_weights >= 0 && options.average_weights < 1))
    fail("'average_weights' must be at least 0 and below 1, not {}", options.average_weights);
  detail::CompiledModel compiled{.world = optimizer.world()};
  const std::vector<detail::FedObjective> fed = feed_objectives(model, objectives, compiled.feeding);
  renew_training_output(model, options.variables);
  compiled.trainable = model.trainable_flags();

  const detail::Scoring scoring = build_scoring(fed, model.training, model.inputs[0], compiled.world);
  note_scores(model, scoring, compiled);
  compiled.training_totals = combine(compiled.world, scoring.totals, Combine::sum);
  // The sum is checked, so that all ranks throw or none does.
  model.graph.scoped(scoring.loss_scope, [&] {
    compiled.training_totals[0] = check_numerics(
        compiled.training_totals[0],
        "the loss is not finite; look for NaN in the data, scale the inputs, or lower the learning rate");
  });
  compiled.inference_totals = model.graph.scoped(model.inference_scope, [&] {
    return build_scoring(fed, model.inference, model.inputs[0], World()).totals;
  });

  options.global_step = model.step;
  options.check_finite = true;
  const auto earlier_variables = std::ssize(model.graph.variables());
  compiled.step = model.graph.scoped(
      "train", [&] { return detail::build_training_step(optimizer, scoring.loss, options); });
  const std::vector<Variable> variables = model.graph.variables();
  compiled.slots.assign(variables.begin() + earlier_variables, variables.end());
  model.all_slots.insert(model.all_slots.end(), compiled.slots.begin(), compiled.slots.end());
  for (const Variable& sum : compiled.step.sums) std::erase(compiled.slots, sum);
  compiled.first_step = model.session.value(model.step).item<int64_t>();
  survey_step(model.graph, compiled);
  model.compiled = std::move(compiled);
}

}  // namespace gradweave
