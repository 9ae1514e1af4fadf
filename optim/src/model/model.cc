// A model's network, and all that it does without training. compile.cc adds the training step, and fit.cc
// runs it.
#include <gradweave/ops.h>
#include <gradweave/summary.h>

#include <cmath>
#include <set>

#include "core/arithmetic.h"
#include "core/fail.h"
#include "model/bad_row.h"
#include "model/model_state.h"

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

bool is_below(std::string_view name, std::string_view scope) {
  return name.starts_with(scope) && name.substr(scope.size()).starts_with('/');
}

}  // namespace

ModelState::ModelState(std::vector<Output> placeholders, AnyLayer layer, const SessionOptions& options)
    : graph(first_of(placeholders).graph()),
      inputs(std::move(placeholders)),
      network(std::move(layer)),
      training_output((*network)(inputs[0], Mode::training)),
      trainable(trainable_flags()),
      step(global_step(graph)),
      session(graph, options) {
  output = identity(graph.scoped("inference",
                                 [&] {
                                   inference_scope = graph.scope_path();
                                   return (*network)(inputs[0], Mode::inference);
                                 }),
                    "output");
}

std::vector<bool> ModelState::trainable_flags() const {
  std::vector<bool> flags;
  for (const Variable& variable : network->variables()) flags.push_back(variable.trainable());
  return flags;
}

const CompiledModel& ModelState::compiled_for(std::string_view method) const {
  if (!compiled) fail("{}() needs a loss: call compile() first", method);
  return *compiled;
}

void ModelState::warn_once(const std::string& message) {
  std::unique_lock lock(warnings_mutex_);
  if (!warnings_.insert(message).second) return;
  lock.unlock();
  warn(message);
}

Feeder ModelState::feeder(const Dataset& data, const CompiledModel* model) {
  Feeder feed = model ? Feeder(inputs, data, model->target, model->target_kind) : Feeder(inputs, data);
  if (!feed.doubt().empty()) warn_once(feed.doubt());
  return feed;
}

Scores ModelState::evaluate(const Dataset& data, int64_t batch_size) {
  const CompiledModel& model = compiled_for("evaluate");
  Feeder feed = feeder(data, &model);
  std::vector<double> totals(model.names.size());
  BatchOptions batching{.size = batch_size, .shuffle = false, .shard = model.world.shard()};
  const auto blame_a_row = [&](std::string_view failure) {
    const std::string reason = explain_by_row(session, feed, batching, model.inference_totals[0], failure);
    if (!reason.empty()) throw Error(reason);
  };
  for (BatchStream batches(feed.data(), batching); batches.place().epoch == 0;) {
    batching.from = batches.place();
    std::vector<Tensor> values;
    try {
      const Feeds& feeds = feed(batches.next_batch());
      if (feed.rows() == 0) continue;
      values = session.run(feeds, model.inference_totals);
    } catch (const Error& error) {
      blame_a_row(error.what());
      throw;
    }
    if (std::isfinite(totals[0]) && !std::isfinite(values[0].item<double>()))
      blame_a_row("the loss is not finite");
    for (size_t index = 0; index < totals.size(); ++index) totals[index] += values[index].item<double>();
  }
  for (double& total : totals) total = model.world.sum(total);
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

Scores Model::evaluate(const Dataset& data, int64_t batch_size) const {
  // Since the last `fit`, rank 0 alone may have loaded weights.
  state_->compiled_for("evaluate").world.broadcast(state_->session);
  return state_->evaluate(data, batch_size);
}

Tensor Model::predict(const Tensor& rows, int64_t batch_size) const {
  return predict(Dataset{{"rows", rows}}, batch_size);
}

Tensor Model::predict(const Dataset& data, int64_t batch_size) const {
  Feeder feed = state_->feeder(data, nullptr);
  Tensor all;
  BatchOptions batching{.size = batch_size, .shuffle = false};
  for (BatchStream batches(feed.data(), batching); batches.place().epoch == 0;) {
    batching.from = batches.place();
    const int64_t first = batches.place().offset;
    Tensor part;
    try {
      part = state_->session.run(feed(batches.next_batch()), output());
    } catch (const Error& error) {
      const std::string reason = explain_by_row(state_->session, feed, batching, output(), error.what());
      if (!reason.empty()) throw Error(reason);
      throw;
    }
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
  const auto steps = session().value(global_step()).item<int64_t>();
  if (state_->compiled && state_->compiled->world.rank() != 0)
    return folder.extension() == ".safetensors" ? folder : folder / fmt::format("weights-{}", steps);
  if (folder.extension() == ".safetensors") {
    save_safetensors(state_->session, folder, state_->weights());
    return folder;
  }
  Saver saver(session(), folder,
              {.name = "weights", .keep = 0, .variables = state_->weights(), .write_graph = false});
  return saver.save({.step = steps});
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
Variable Model::global_step() const { return state_->step; }
Output Model::steps_from_now() const { return state_->step - session().value(state_->step).item<int64_t>(); }

}  // namespace gradweave
