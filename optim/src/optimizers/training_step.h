// An optimizer's step with what only `fit` can run: gradients of several batches, and averaged weights.
#pragma once

#include <gradweave/optim/optimizer.h>

namespace gradweave::detail {

struct AveragedWeight {
  Variable weight;
  Variable average;
};

struct TrainingStep {
  /// Runs with a step's last batch.
  Node train;

  int64_t batches = 1;
  /// The rest is there if a step has several batches. This is fed each one's share of the step's rows.
  Output share = {};
  /// Runs with each batch but the last, and adds to `sums`.
  Node gather = {};
  /// Sets them to 0, as `train` does.
  Node clear = {};
  std::vector<Variable> sums = {};

  /// They mean nothing until they are set after the first step.
  std::vector<AveragedWeight> averages = {};
};

TrainingStep build_training_step(const Optimizer& optimizer, const Output& loss, MinimizeOptions options);

}  // namespace gradweave::detail
