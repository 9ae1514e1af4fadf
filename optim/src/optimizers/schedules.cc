#include <gradweave/ops.h>
#include <gradweave/optim/schedules.h>

#include <numbers>

#include "core/fail.h"

namespace gradweave {
namespace {

/// (step - start) / steps. In float64, because float32 cannot count beyond 16 million.
Output periods(const Output& step, int64_t steps, int64_t start = 0) {
  if (steps < 1) fail("a schedule needs a positive number of steps, not {}", steps);
  if (step.shape() != Shape{}) fail("a schedule's step must be a scalar, not {}", step.shape());
  return (cast(step, DType::float64) - start) / steps;
}

Output decay(const Output& exponent, const DecayOptions& options) {
  return cast(options.rate * pow(options.factor, exponent), DType::float32);
}

}  // namespace

Output step_decay(const Output& step, const DecayOptions& options) {
  const Scope scope = step.graph().scope("step_decay");
  return decay(floor(periods(step, options.steps)), options);
}

Output exponential_decay(const Output& step, const DecayOptions& options) {
  const Scope scope = step.graph().scope("exponential_decay");
  return decay(periods(step, options.steps), options);
}

Output cosine_decay(const Output& step, const CosineDecayOptions& options) {
  const Scope scope = step.graph().scope("cosine_decay");
  const Output share = clip_by_value(periods(step, options.steps, options.warm_up_steps), 0, 1);
  const double amplitude = (options.rate - options.final_rate) / 2;
  const Output rate =
      cast(options.final_rate + amplitude * (1 + cos(std::numbers::pi * share)), DType::float32);
  return options.warm_up_steps == 0 ? rate : warm_up(step, options.warm_up_steps, rate);
}

Output warm_up(const Output& step, int64_t steps, const Operand& rate) {
  const Scope scope = step.graph().scope("warm_up");
  const Output share = cast(minimum(periods(step, steps), 1), DType::float32);
  return share * cast(rate.like(share), DType::float32);
}

}  // namespace gradweave
