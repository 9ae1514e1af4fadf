#pragma once

#include <gradweave/optim/model.h>

#include <mutex>
#include <set>

#include "model/feeder.h"

namespace gradweave::detail {

/// A moving mean or variance, and the batch's that it follows.
struct MovingStatistic {
  Variable moving;
  Output of_batch;
  double momentum;
};

/// What `compile` adds to the graph.
struct CompiledModel {
  Output target;
  TargetKind target_kind;
  /// For the loss, and then for each metric.
  std::vector<std::string> names;
  std::vector<bool> higher_is_better;
  /// In the same order: a batch's mean times its rows, so that batches of any size add up.
  std::vector<Output> training_totals;
  std::vector<Output> inference_totals;
  Node train;
  /// The optimizer's. `training_totals` are over all of its ranks, and `inference_totals` over this one.
  World world;
  /// The variables that the optimizer made. Those of an earlier `compile` stay in the graph, unused.
  std::vector<Variable> slots;
  /// All reals that a step writes.
  std::vector<Variable> written;
  std::vector<MovingStatistic> statistics;
  /// The results of the decaying schedules that a step uses.
  std::vector<Output> schedules;
  int64_t first_step = 0;
  /// Tells this training's graph from another's.
  uint64_t fingerprint = 0;
};

struct ModelState {
  ModelState(std::vector<Output> placeholders, AnyLayer layer, const SessionOptions& options);

  /// Throws before `compile`.
  const CompiledModel& compiled_for(std::string_view method) const;
  /// For the inputs, and the target if there is a compiled `model`.
  Feeder feeder(const Dataset& data, const CompiledModel* model);
  Scores evaluate(const Dataset& data, int64_t batch_size);
  void warn_once(const std::string& message);
  /// The variables that make the model what it is: all but those of the optimizer.
  std::vector<Variable> weights() const;
  /// For each of the network's variables, whether it is trainable now.
  std::vector<bool> trainable_flags() const;

  Graph graph;
  std::vector<Output> inputs;
  AnyLayer network;
  Output training_output;
  /// Which variables were trainable when that was built.
  std::vector<bool> trainable;
  std::string inference_scope;
  Output output;
  Variable step;
  Session session;
  std::optional<CompiledModel> compiled;
  /// The slots of every `compile`.
  std::vector<Variable> all_slots;

 private:
  std::mutex warnings_mutex_;
  std::set<std::string> warnings_;
};

/// The means of `totals` over `rows`, under `names`.
Scores to_scores(const std::vector<std::string>& names, const std::vector<double>& totals, int64_t rows);

}  // namespace gradweave::detail
