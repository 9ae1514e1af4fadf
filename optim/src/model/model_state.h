#pragma once

#include <gradweave/optim/model.h>

#include <mutex>
#include <set>

#include "model/feeder.h"
#include "model/scoring.h"
#include "optimizers/training_step.h"

namespace gradweave::detail {

/// A moving mean or variance, and the batch's that it follows.
struct MovingStatistic {
  Variable moving;
  Output of_batch;
  double momentum;
};

/// What `compile` adds to the graph.
struct CompiledModel {
  FeederOptions feeding;
  std::vector<ScoreRule> rules;
  /// As in Scoring.
  std::vector<Output> training_totals;
  std::vector<Output> inference_totals;
  /// Empty without an optimizer.
  TrainingStep step;
  /// The optimizer's. `training_totals` are over all of its ranks, and `inference_totals` over this one.
  World world;
  /// The state that the optimizer keeps between steps. That of an earlier `compile` stays in the graph.
  std::vector<Variable> slots;
  /// All reals that a step writes.
  std::vector<Variable> written;
  std::vector<MovingStatistic> statistics;
  /// The results of the decaying schedules that a step uses, and of `plateau_decay`.
  std::vector<Output> schedules;
  std::vector<Output> plateaus;
  int64_t first_step = 0;
  /// `trainable_flags` when it was compiled.
  std::vector<bool> trainable;
  /// Tells this training's graph from another's.
  uint64_t fingerprint = 0;
};

/// Where a network with named outputs leaves those of its latest application.
using LatestOutputs = std::shared_ptr<std::vector<NamedTensor>>;

struct ModelState {
  ModelState(std::vector<Output> placeholders, AnyLayer layer, const SessionOptions& options,
             LatestOutputs latest = {});
  /// A model that only predicts.
  ModelState(const Graph& frozen, const SessionOptions& options);

  ForwardPass apply(Mode mode) const;
  /// Throws for a model that only predicts.
  ModelState& with_layers();
  /// Throws before `compile`.
  const CompiledModel& compiled_for(std::string_view method) const;
  /// For the inputs, and the targets and weights if there is a compiled `model`.
  Feeder feeder(const Dataset& data, const CompiledModel* model);
  Scores evaluate(const Dataset& data, int64_t batch_size);
  void warn_once(const std::string& message);
  std::vector<Output> output_tensors() const;
  /// The variables that make the model what it is: all but those of the optimizer.
  std::vector<Variable> weights() const;
  /// For each of the network's variables, whether it is trainable now.
  std::vector<bool> trainable_flags() const;
  /// Throws if the checkpoint's weights were trained behind another encoder.
  void check_encoder_of(const Checkpoint& checkpoint);

  Graph graph;
  std::vector<Output> inputs;
  AnyLayer network;
  LatestOutputs latest_outputs;
  ForwardPass training;
  /// Which variables were trainable when that was built.
  std::vector<bool> trainable;
  std::string inference_scope;
  ForwardPass inference;
  Variable step;
  Session session;
  std::optional<Encoder> encoder;
  Variable encoder_fingerprint;
  std::optional<CompiledModel> compiled;
  /// All variables that any `compile` has made.
  std::vector<Variable> all_slots;

 private:
  std::mutex warnings_mutex_;
  std::set<std::string> warnings_;
};

}  // namespace gradweave::detail
