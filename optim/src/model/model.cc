// A model's network and weights. inference.cc runs it, and compile.cc adds the training step.
#include <gradweave/ops.h>
#include <gradweave/summary.h>

#include <set>

#include "core/arithmetic.h"
#include "core/encoding_mark.h"
#include "core/fail.h"
#include "model/model_state.h"
#include "ops/layer_names.h"
#include "optimizers/schedule_marks.h"
#include "optimizers/state_variable.h"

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

std::vector<Output> make_only_input(const Encoder& encoder, const ModelOptions& options) {
  std::vector<Output> inputs = encoder.inputs(Graph({.seed = options.seed}));
  if (inputs.size() > 1) {
    fail(
        "the encoder has {} inputs, since each text is one; give encoder.inputs(graph) to Model::from_inputs",
        inputs.size());
  }
  return inputs;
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

ModelState::ModelState(std::vector<Output> placeholders, AnyLayer layer, const SessionOptions& options,
                       LatestOutputs latest)
    : graph(first_of(placeholders).graph()),
      inputs(std::move(placeholders)),
      network(std::move(layer)),
      latest_outputs(std::move(latest)),
      training(apply(Mode::training)),
      trainable(trainable_flags()),
      step(global_step(graph)),
      session(graph, options) {
  graph.scoped("inference", [&] {
    inference_scope = graph.scope_path();
    inference = apply(Mode::inference);
  });
  if (!std::ranges::equal(training.outputs, inference.outputs, {}, &NamedTensor::name, &NamedTensor::name))
    fail("a model must have the same outputs in training and in inference");
  for (auto& [name, output] : inference.outputs) {
    output = identity(output, name);
    if (latest_outputs && output.node().name() != graph.scope_path() + name)
      fail("the name '{}' is taken, as by an input or another output; give the output another", name);
  }
  for (const Output& input : inputs) {
    if (encoder || !input.node().attrs().contains(encoding_attr)) continue;
    encoder = Encoder::of(graph);
    uint64_t hash = 0;
    for (const std::string& field : input.node().attrs().get<std::vector<std::string>>(encoding_attr))
      hash = mix_hash(hash, hash_text(field));
    encoder_fingerprint =
        variable(graph, "encoder_fingerprint", {}, init::values(Tensor::scalar<int64_t>(hash >> 1)),
                 {.dtype = DType::int64, .trainable = false});
  }
}

ModelState::ModelState(const Graph& frozen, const SessionOptions& options)
    : graph(frozen),
      network(Chain({})),
      inference_scope("inference/"),
      inference{frozen.outputs(), {}},
      session(frozen, options),
      encoder(Encoder::of(frozen)) {
  for (const NamedTensor& input : frozen.inputs()) inputs.push_back(input.tensor);
  first_of(inputs);
  if (inference.outputs.empty()) fail("the graph has no outputs");
  // A file that names its outputs, as a SavedModel does, also has its variables' values.
  if (!frozen.variables().empty() && !frozen.has_alias(inference.outputs[0].name))
    fail("the graph has variables, whose values are not in it; freeze it first");
}

detail::ForwardPass ModelState::apply(Mode mode) const {
  detail::LayerNames::name_function(*network, "model");
  const Output first = (*network)(inputs[0], mode);
  return {latest_outputs ? *latest_outputs : std::vector<NamedTensor>{{"output", first}}, network->losses()};
}

ModelState& ModelState::with_layers() {
  if (!step)
    fail(
        "a model from a frozen graph only predicts and evaluates, after compile(loss, metrics); to train on, "
        "make a Pretrained layer of the graph");
  return *this;
}

void ModelState::check_encoder_of(const Checkpoint& checkpoint) {
  if (!encoder || !checkpoint.contains(encoder_fingerprint.key())) return;
  if (checkpoint.read(encoder_fingerprint.key()).item<int64_t>() ==
      session.value(encoder_fingerprint).item<int64_t>())
    return;
  fail(
      "'{}' was trained behind an encoder that had other data or options, so its weights would be fed other "
      "numbers. Take that encoder from its log directory or frozen model, with "
      "Encoder::of(import_graph(path))",
      checkpoint.prefix().string());
}

std::vector<Output> ModelState::output_tensors() const {
  std::vector<Output> tensors;
  for (const NamedTensor& output : inference.outputs) tensors.push_back(output.tensor);
  return tensors;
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
  FeederOptions options = model ? model->feeding : FeederOptions{};
  options.spare_columns = inference.outputs.size();
  if (!model && compiled) {
    for (const WantedColumn& weights : compiled->feeding.weights) options.left_out.push_back(weights.name);
  }
  options.only_by_name = encoder.has_value();
  Feeder feed(inputs, !encoder ? data : model ? (*encoder)(data) : encoder->without_targets(data), options);
  if (!feed.doubt().empty()) warn_once(feed.doubt());
  return feed;
}

std::vector<Variable> ModelState::weights() const {
  // The network may also use variables that no layer has made.
  std::vector<Variable> variables = network->variables();
  std::vector<Node> ends;
  for (const NamedTensor& output : inference.outputs) ends.push_back(output.tensor.node());
  for (const Output& loss : inference.added_losses) ends.push_back(loss.node());
  for (const Variable& variable : variables_needed_by(ends)) {
    if (std::ranges::count(variables, variable) == 0) variables.push_back(variable);
  }
  if (encoder_fingerprint) variables.push_back(encoder_fingerprint);
  return variables;
}

Model::Model(const Shape& row_shape, const AnyLayer& network, const ModelOptions& options)
    : Model(std::make_shared<ModelState>(std::vector{make_input(row_shape, options)}, network,
                                         options.session)) {}

Model::Model(const Encoder& encoder, const AnyLayer& network, const ModelOptions& options)
    : Model(std::make_shared<ModelState>(make_only_input(encoder, options), network, options.session)) {}

Model Model::from_inputs(const std::vector<Output>& inputs,
                         const std::function<Output(const std::vector<Output>&)>& network,
                         const SessionOptions& options) {
  if (!network) fail("a model needs a function of its inputs");
  const Lambda layer([inputs, network](const Output&) { return network(inputs); }, "model");
  return Model(std::make_shared<ModelState>(inputs, layer, options));
}

Model Model::with_outputs(const std::vector<Output>& inputs,
                          const std::function<std::vector<NamedTensor>(const std::vector<Output>&)>& network,
                          const SessionOptions& options) {
  if (!network) fail("a model needs a function of its inputs");
  const auto latest = std::make_shared<std::vector<NamedTensor>>();
  const auto apply = [inputs, network, latest](const Output&) {
    *latest = network(inputs);
    if (latest->empty()) fail("a model needs at least one output");
    for (const auto& [name, tensor] : *latest) {
      if (name.empty() || !tensor) fail("each output of a model needs a name and a tensor");
    }
    return latest->front().tensor;
  };
  return Model(std::make_shared<ModelState>(inputs, Lambda(apply, "model"), options, latest));
}

Model Model::from_frozen(const Graph& graph, const SessionOptions& options) {
  return Model(std::make_shared<ModelState>(graph, options));
}

std::filesystem::path Model::save_weights(const std::filesystem::path& folder) const {
  const auto steps = session().value(global_step()).item<int64_t>();
  const bool writes = !state_->compiled || state_->compiled->world.rank() == 0;
  if (folder.extension() == ".safetensors") {
    if (writes) save_safetensors(state_->session, folder, state_->weights());
    return folder;
  }
  if (!writes) return folder / fmt::format("weights-{}", steps);
  Saver saver(session(), folder,
              {.name = "weights", .keep = 0, .variables = state_->weights(), .write_graph = false});
  return saver.save({.step = steps});
}

RestoreReport Model::load_weights(const std::filesystem::path& checkpoint, RestoreOptions options) {
  const Checkpoint saved(checkpoint);
  if (!options.variables) options.variables = state_->with_layers().weights();
  // Whoever takes only some weights expects the rest to differ.
  if (options.partial) std::erase(*options.variables, state_->encoder_fingerprint);
  if (std::ranges::count(*options.variables, state_->encoder_fingerprint) > 0)
    state_->check_encoder_of(saved);
  return restore(state_->session, saved, options);
}

Graph Model::freeze() const { return gradweave::freeze(state_->session, state_->output_tensors()); }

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
    return std::ranges::count(outputs(), tensor, &NamedTensor::tensor) > 0 ||
           name.starts_with(state_->inference_scope) || is_part_of_variable(name);
  });
  return tensors;
}

std::string Model::summary() const { return network().summary(); }
const Layer& Model::network() const { return *state_->with_layers().network; }
Graph Model::graph() const { return state_->graph; }
Session Model::session() const { return state_->session; }
const std::vector<Output>& Model::inputs() const { return state_->inputs; }
const std::vector<NamedTensor>& Model::outputs() const { return state_->inference.outputs; }
Variable Model::global_step() const { return state_->with_layers().step; }

Output Model::steps_from_now() const {
  // A variable, so that a program which resumes without the earlier trainings counts from the same step.
  const std::string key = schedule_start_key;
  const Variable start =
      graph().contains(key) ? graph().variable(key) : make_state(graph(), key, DType::int64, {}, 0);
  session().set_value(start, session().value(global_step()));
  return global_step() - start;
}

Output Model::output() const {
  if (outputs().size() > 1) fail("the model has {} outputs; outputs() gives them all", outputs().size());
  return outputs()[0].tensor;
}

const Encoder& Model::encoder() const {
  if (!state_->encoder) fail("the model has no encoder; it was not made from one");
  return *state_->encoder;
}

}  // namespace gradweave
