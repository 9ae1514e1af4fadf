#pragma once

#include <gradweave/data/encoder.h>
#include <gradweave/ops/layer.h>
#include <gradweave/optim/fit.h>
#include <gradweave/optim/objectives.h>
#include <gradweave/optim/optimizer.h>

namespace gradweave {

namespace detail {
struct ModelState;
}

struct ModelOptions {
  /// Decides the initial weights, dropout and the order of the batches.
  uint64_t seed = 0;
  DType input_dtype = DType::float32;
  SessionOptions session = {};
};

/// A network with its graph and session, and the loops that train and run it. Copies refer to the same model.
///
/// The network is applied twice: for training under its own name, and for inference under `inference/`. The
/// graph is an ordinary one, which you can list, extend, log and run yourself.
///
/// A data set for a model has one column for each input, and one of targets for each output that is
/// trained. If every input finds a column of its name, they go by name; otherwise by place, with the targets
/// last. A target goes to the output of its name, or else by place. Columns are converted to the dtype that
/// the model takes, and gain or lose axes of size 1 to fit it. A model whose inputs come from an Encoder
/// takes raw columns instead.
class Model {
 public:
  /// `network` is a layer, or a function of one tensor. Its input is the placeholder "input", of shape
  /// [any, row_shape...].
  Model(const Shape& row_shape, const AnyLayer& network, const ModelOptions& options = {});
  /// For the raw columns of a table, or of one text. `options.input_dtype` plays no part.
  Model(const Encoder& encoder, const AnyLayer& network, const ModelOptions& options = {});
  /// For several inputs, which are placeholders of one graph.
  static Model from_inputs(const std::vector<Output>& inputs,
                           const std::function<Output(const std::vector<Output>& inputs)>& network,
                           const SessionOptions& options = {});
  /// The same with named outputs: `return {{"price", price}, {"sold", sold}};`
  static Model with_outputs(
      const std::vector<Output>& inputs,
      const std::function<std::vector<NamedTensor>(const std::vector<Output>& inputs)>& network,
      const SessionOptions& options = {});
  /// A model that cannot be trained, from what `freeze` or `import_graph` gave. It has the Encoder that the
  /// graph was frozen with.
  static Model from_frozen(const Graph& graph, const SessionOptions& options = {});

  /// Adds the loss, the metrics and the training step to the graph. Call it again after freezing or thawing
  /// layers, or for another optimizer: the weights stay, and the optimizer starts afresh.
  ///
  /// With a `data_parallel` optimizer, all ranks must call `fit` and `evaluate`, with the same data and
  /// options. Both start from the weights of rank 0, which alone prints, logs and saves.
  void compile(const Optimizer& optimizer, const Loss& loss, const std::vector<Metric>& metrics = {},
               MinimizeOptions options = {});
  /// For `evaluate` alone, as of a frozen model, whose graph then gains the nodes of these scores.
  void compile(const Loss& loss, const std::vector<Metric>& metrics = {});
  /// `compile` in full. "loss" is the weighted sum of the objectives' losses, and of those that layers add.
  /// With several objectives, their scores are named after their outputs: "price_loss", "sold_auc". With
  /// none, the data needs no targets.
  void compile_outputs(const Optimizer& optimizer, const std::vector<Objective>& objectives,
                       MinimizeOptions options = {});

  /// If the loss, a gradient or a batch's statistic is not finite, this throws, and that step has changed
  /// nothing. The error names the first node that went wrong.
  History fit(const Dataset& data, const FitOptions& options = {});
  /// "loss" and the metrics, over all rows.
  Scores evaluate(const Dataset& data, int64_t batch_size = 128) const;
  /// The output for each row. Any number of threads may predict at once. A column of targets is ignored.
  Tensor predict(const Dataset& data, int64_t batch_size = 128) const;
  Tensor predict(const Tensor& rows, int64_t batch_size = 128) const;
  /// The same for all outputs, by name.
  std::map<std::string, Tensor> predict_outputs(const Dataset& data, int64_t batch_size = 128) const;

  /// Writes the network's variables, without the optimizer's, as the checkpoint `weights-<step>` in `folder`.
  /// A path that ends in `.safetensors` is written as such a file.
  std::filesystem::path save_weights(const std::filesystem::path& folder) const;
  /// Takes them from any checkpoint that has them, such as a log directory's latest.
  RestoreReport load_weights(const std::filesystem::path& checkpoint, RestoreOptions options = {});
  /// A graph from the inputs to the outputs for `export_graph`, with no variable, dropout or update in it.
  Graph freeze() const;

  /// A table of the layers, their output shapes and their parameters.
  std::string summary() const;
  /// The tensors of the training graph, or of one scope in it. A variable's initializer and optimizer state
  /// are named below it, but they are no part of a layer's scope here: list the variable's own for them.
  std::vector<Output> training_tensors(std::string_view scope = {}) const;

  const Layer& network() const;
  Graph graph() const;
  Session session() const;
  const std::vector<Output>& inputs() const;
  /// Of inference. It is called "output", unless `with_outputs` names it. Throws if there are several.
  Output output() const;
  const std::vector<NamedTensor>& outputs() const;
  /// Throws if it has none.
  const Encoder& encoder() const;
  /// The number of training steps so far, for schedules. `compile` takes no other counter.
  Variable global_step() const;
  /// The same counted from its present value, for a schedule that is to begin with the next `fit`. Each
  /// call moves the start for all such schedules, and `fit`'s checkpoints keep it.
  Output steps_from_now() const;

 private:
  explicit Model(std::shared_ptr<detail::ModelState> state) : state_(std::move(state)) {}

  std::shared_ptr<detail::ModelState> state_;
};

/// A model of layers in a row, in the scope "sequential":
///
///     gw::Sequential model({28, 28}, {gw::Flatten(), gw::Dense(32), gw::relu, gw::Dense(10)});
class Sequential : public Model {
 public:
  Sequential(const Shape& row_shape, std::vector<AnyLayer> layers, const ModelOptions& options = {})
      : Model(row_shape, Chain(std::move(layers), "sequential"), options) {}
  Sequential(const Encoder& encoder, std::vector<AnyLayer> layers, const ModelOptions& options = {})
      : Model(encoder, Chain(std::move(layers), "sequential"), options) {}
};

}  // namespace gradweave
