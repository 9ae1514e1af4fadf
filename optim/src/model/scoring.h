// From a model's outputs to its scores. Each batch gives totals, which add up over batches and ranks, and a
// rule turns their sums into a score.
#pragma once

#include <gradweave/optim/fit.h>
#include <gradweave/optim/objectives.h>
#include <gradweave/optim/world.h>

namespace gradweave::detail {

struct ScoreRule {
  std::string name;
  bool higher_is_better;
  /// `sums` has the elements of all totals, end to end.
  std::function<double(std::span<const double> sums, double rows)> compute;
};

/// An objective, and the placeholders that feed it.
struct FedObjective {
  Objective objective;
  /// Among the model's outputs.
  size_t place;
  Output target;
  /// Absent if the rows are not weighted.
  Output row_weights;
};

/// The model, applied in one mode.
struct ForwardPass {
  std::vector<NamedTensor> outputs;
  std::vector<Output> added_losses;
};

struct Scoring {
  /// Of this rank's batch.
  Output loss;
  std::string loss_scope;
  /// Each has a known size. The first is that loss times the rows.
  std::vector<Output> totals;
  /// The first is "loss".
  std::vector<ScoreRule> rules;
  /// Of metrics that change with the batch size.
  std::vector<std::string> warnings;
};

/// `input` counts the rows. Ignored labels are counted over all of `world`, so that the mean of the ranks'
/// gradients is that of one process.
Scoring build_scoring(const std::vector<FedObjective>& objectives, const ForwardPass& pass,
                      const Output& input, const World& world);

size_t count_sums(const std::vector<Output>& totals);
void add_to_sums(const std::vector<Tensor>& totals, std::vector<double>& sums);
Scores to_scores(const std::vector<ScoreRule>& rules, const std::vector<double>& sums, int64_t rows);

}  // namespace gradweave::detail
