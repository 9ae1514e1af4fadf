#pragma once

#include <gradweave/optim/model.h>

namespace gradweave::detail {

/// What `compile` adds to the graph.
struct CompiledModel {
  /// The inputs, and then the target.
  std::vector<Output> placeholders;
  /// For the loss, and then for each metric.
  std::vector<std::string> names;
  std::vector<bool> higher_is_better;
  /// In the same order: a batch's mean times its rows, so that batches of any size add up.
  std::vector<Output> training_totals;
  std::vector<Output> inference_totals;
  Node train;
  /// The optimizer's. `training_totals` are over all of its ranks, and `inference_totals` over this one.
  World world;
};

struct ModelState {
  ModelState(std::vector<Output> placeholders, AnyLayer layer, const SessionOptions& options);

  /// Throws before `compile`.
  const CompiledModel& compiled_for(std::string_view method) const;
  Scores evaluate(const Dataset& data, int64_t batch_size);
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
};

/// The means of `totals` over `rows`, under `names`.
Scores to_scores(const std::vector<std::string>& names, const std::vector<double>& totals, int64_t rows);

}  // namespace gradweave::detail
