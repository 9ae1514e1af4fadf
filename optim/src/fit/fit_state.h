#pragma once

#include <gradweave/optim/fit.h>
#include <gradweave/summary/saver.h>

namespace gradweave {

/// All that a training knows beyond its session. A checkpoint carries it, so a resumed `fit` goes on exactly.
struct FitState {
  int64_t step = 0;
  DataPlace place;
  /// Of the graph and the size of the data.
  uint64_t fingerprint = 0;
  /// The sums of the model's totals, over the current epoch's rows so far.
  std::vector<double> totals;
  std::vector<Scores> epochs;
  /// By key, if the best are to be kept.
  std::map<std::string, Tensor> best_weights;

  Progress to_progress() const;
  /// Takes over what `saved` has. A checkpoint that `fit` did not write has only the step.
  void restore(const Progress& saved);
};

}  // namespace gradweave
