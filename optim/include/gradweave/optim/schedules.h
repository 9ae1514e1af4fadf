// Learning rates that change with the step. Each gives a float32 scalar, which any optimizer takes as its
// `learning_rate`. `step` counts the steps that are done, as `global_step` does.
#pragma once

#include <gradweave/core/sources.h>

namespace gradweave {

struct DecayOptions {
  double rate = 1e-3;
  /// The rate shrinks by `factor` in every `steps` steps.
  int64_t steps = 1000;
  double factor = 0.1;
};

/// rate * factor ^ floor(step / steps)
Output step_decay(const Output& step, const DecayOptions& options = {});
/// rate * factor ^ (step / steps)
Output exponential_decay(const Output& step, const DecayOptions& options = {});

struct CosineDecayOptions {
  double rate = 1e-3;
  /// The length of the decay, which follows the warm-up.
  int64_t steps = 1000;
  double final_rate = 0;
  /// First rises from 0 to `rate` in this many steps.
  int64_t warm_up_steps = 0;
};

/// Falls from `rate` to `final_rate` along half a cosine wave, and stays there.
Output cosine_decay(const Output& step, const CosineDecayOptions& options = {});

struct PlateauOptions {
  double rate = 1e-3;
  double factor = 0.1;
  int64_t patience = 10;
  double min_rate = 0;
  /// A smaller gain is none.
  double min_delta = 1e-4;
};

/// A rate that `Model::fit` multiplies by `factor` whenever the score that it monitors has not improved for
/// `patience` epochs, and reports as "learning_rate". Outside `fit` it stays as it is.
Output plateau_decay(const Graph& graph, const PlateauOptions& options = {});

/// `rate`, a number or another schedule, times min(step / steps, 1).
Output warm_up(const Output& step, int64_t steps, const Operand& rate);

}  // namespace gradweave
