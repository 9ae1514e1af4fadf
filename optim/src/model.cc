// Building a model's graph, and all that it does without training. fit.cc trains it.
#include <gradweave/ops.h>
#include <gradweave/summary.h>

#include <set>

#include "core/arithmetic.h"
#include "core/fail.h"
#include "feeder.h"
#include "model_state.h"

namespace gradweave {

using detail::CompiledModel;
using detail::ModelState;

namespace {

Output make_input(const Shape& row_shape, const ModelOptions& options) {
  if (!row_shape.has_rank()) fail("a model needs the shape of one row of its input, not {}", row_shape);
  std::vector<int64_t> dims = row_shape.dims();
  dims.insert(dims.begin(), any);
  return placeholder(Graph({.seed = options.seed}), "input", Shape(std::move(dims)), options.input_dtype);
}

const Output& first_of(const std::vector<Output>& inputs) {
  if (inputs.empty()) fail("a model needs at least one input");
  for (const Output& input : inputs) {
    if (input.shape().rank() < 1)
      fail("the input '{}' needs an axis for the batch, not {}", input.name(), input.shape());
  }
  return inputs[0];
}

std::vector<bool> trainable_flags(const Layer& network) {
  std::vector<bool> flags;
  for (const Variable& variable : network.variables()) flags.push_back(variable.trainable());
  return flags;
}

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

bool is_below(std::string_view name, std::string_view scope) {
  return name.starts_with(scope) && name.substr(scope.size()).starts_with('/');
}

}  // namespace

ModelState::ModelState(std::vector<Output> placeholders, AnyLayer layer, const SessionOptions& options)
    : graph(first_of(placeholders).graph()),
      inputs(std::move(placeholders)),
      network(std::move(layer)),
      training_output((*network)(inputs[0], Mode::training)),
      trainable(trainable_flags(*network)),
      step(global_step(graph)),
      session(graph, options) {
  output = identity(graph.scoped("inference",
                                 [&] {
                                   inference_scope = graph.scope_path();
                                   return (*network)(inputs[0], Mode::inference);
                                 }),
                    "output");
}

const CompiledModel& ModelState::compiled_for(std::string_view method) const {
  if (!compiled) fail("{}() needs a loss: call compile() first", method);
  return *compiled;
}

Scores ModelState::evaluate(const Dataset& data, int64_t batch_size) {
  const CompiledModel& model = compiled_for("evaluate");
  Feeder feed(model.placeholders, data);
  std::vector<double> totals(model.names.size());
  for (BatchStream batches(data, {.size = batch_size, .shuffle = false}); batches.place().epoch == 0;) {
    const std::vector<Tensor> values = session.run(feed(batches.next_batch()), model.inference_totals);
    for (size_t index = 0; index < totals.size(); ++index) totals[index] += values[index].item<double>();
  }
  return to_scores(model.names, totals, data.size());
}

Scores detail::to_scores(const std::vector<std::string>& names, const std::vector<double>& totals,
                         int64_t rows) {
  Scores scores;
  for (size_t index = 0; index < names.size(); ++index)
    scores[names[index]] = totals[index] / static_cast<double>(rows);
  return scores;
}

Model::Model(const Shape& row_shape, const AnyLayer& network, const ModelOptions& options)
    : Model(std::make_shared<ModelState>(std::vector{make_input(row_shape, options)}, network,
                                         options.session)) {}

Model Model::from_inputs(const std::vector<Output>& inputs,
                         const std::function<Output(const std::vector<Output>&)>& network,
                         const SessionOptions& options) {
  if (!network) fail("a model needs a function of its inputs");
  const Lambda layer([inputs, network](const Output&) { return network(inputs); }, "model");
  return Model(std::make_shared<ModelState>(inputs, layer, options));
}

void Model::compile(const Optimizer& optimizer, const Loss& loss, const std::vector<Metric>& metrics,
                    MinimizeOptions options) {
  ModelState& model = *state_;
  CompiledModel compiled{.placeholders = model.inputs, .names = {"loss"}, .higher_is_better = {false}};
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
  if (std::vector<bool> flags = trainable_flags(network()); flags != model.trainable) {
    model.training_output = network()(model.inputs[0], Mode::training);
    model.trainable = std::move(flags);
  }

  const Output target = compiled.placeholders.emplace_back(make_target(model.output, loss));
  const Output mean_loss = model.graph.scoped("loss", [&] {
    const Output values = loss.build(model.training_output, target);
    compiled.training_totals.push_back(check_numerics(
        total_of(values, target),
        "the loss is not finite; look for NaN in the data, scale the inputs, or lower the learning rate"));
    return reduce_mean(values);
  });
  add_metrics(metrics, model.training_output, target, compiled.training_totals);
  model.graph.scoped(model.inference_scope, [&] {
    compiled.inference_totals.push_back(
        model.graph.scoped("loss", [&] { return total_of(loss.build(model.output, target), target); }));
    add_metrics(metrics, model.output, target, compiled.inference_totals);
  });
  options.global_step = model.step;
  compiled.train = model.graph.scoped("train", [&] { return optimizer.minimize(mean_loss, options); });
  model.compiled = std::move(compiled);
}

Scores Model::evaluate(const Dataset& data, int64_t batch_size) const {
  return state_->evaluate(data, batch_size);
}

Tensor Model::predict(const Tensor& rows, int64_t batch_size) const {
  return predict(Dataset{{"rows", rows}}, batch_size);
}

Tensor Model::predict(const Dataset& data, int64_t batch_size) const {
  const std::vector<Output>& placeholders = inputs();
  const bool has_targets = data.names().size() == placeholders.size() + 1;
  const Dataset columns = has_targets ? data.select({data.names().begin(), data.names().end() - 1}) : data;
  Feeder feed(placeholders, columns);
  Tensor all;
  for (BatchStream batches(columns, {.size = batch_size, .shuffle = false}); batches.place().epoch == 0;) {
    const int64_t first = batches.place().offset;
    const Tensor part = state_->session.run(feed(batches.next_batch()), output());
    std::vector<int64_t> dims = part.shape().dims();
    if (!dims.empty()) dims[0] = data.size();
    if (!all) all = Tensor::uninitialized(part.dtype(), Shape(std::move(dims)));
    Tensor rows = all.rows(first, first + feed.rows());
    if (rows.shape() != part.shape())
      fail("the output for a batch has the shape {}, and not {}", part.shape(), rows.shape());
    copy_elements(part.dtype(), part.data(), rows.data(), part.size());
  }
  return all;
}

std::filesystem::path Model::save_weights(const std::filesystem::path& folder) const {
  Saver saver(session(), folder,
              {.name = "weights", .keep = 0, .variables = state_->weights(), .write_graph = false});
  return saver.save({.step = session().value(step()).item<int64_t>()});
}

RestoreReport Model::load_weights(const std::filesystem::path& checkpoint, RestoreOptions options) {
  if (!options.variables) options.variables = state_->weights();
  return restore(state_->session, Checkpoint(checkpoint), options);
}

Graph Model::freeze() const { return gradweave::freeze(state_->session, {output()}); }

std::vector<Output> Model::training_tensors(std::string_view scope) const {
  if (scope.ends_with('/')) scope.remove_suffix(1);
  std::set<std::string, std::less<>> enclosed_variables;
  for (const Variable& variable : state_->weights()) {
    if (is_below(variable.key(), scope)) enclosed_variables.insert(variable.key());
  }
  const auto is_part_of_variable = [&](std::string_view name) {
    for (size_t slash = name.find('/'); slash != std::string::npos; slash = name.find('/', slash + 1)) {
      if (enclosed_variables.contains(name.substr(0, slash))) return name.substr(slash) != "/read";
    }
    return false;
  };
  std::vector<Output> tensors = graph().tensors(scope);
  std::erase_if(tensors, [&](const Output& tensor) {
    const std::string& name = tensor.node().name();
    return tensor == output() || name.starts_with(state_->inference_scope) || is_part_of_variable(name);
  });
  return tensors;
}

std::vector<Variable> ModelState::weights() const {
  // The network may also use variables that no layer has made.
  std::vector<Variable> variables = network->variables();
  for (const Variable& variable : variables_needed_by({output.node()})) {
    if (std::ranges::count(variables, variable) == 0) variables.push_back(variable);
  }
  return variables;
}

std::string Model::summary() const { return network().summary(); }
const Layer& Model::network() const { return *state_->network; }
Graph Model::graph() const { return state_->graph; }
Session Model::session() const { return state_->session; }
const std::vector<Output>& Model::inputs() const { return state_->inputs; }
Output Model::output() const { return state_->output; }
Variable Model::step() const { return state_->step; }

}  // namespace gradweave
