#include <gradweave/ops.h>
#include <gradweave/optim/schedules.h>

#include <numbers>

#include "core/fail.h"
#include "optimizers/schedule_marks.h"
#include "optimizers/state_variable.h"

namespace gradweave {
namespace {

/// (step - start) / steps. In float64, because float32 cannot count beyond 16 million.
Output periods(const Output& step, int64_t steps, int64_t start = 0) {
  if (steps < 1) fail("a schedule needs a positive number of steps, not {}", steps);
  if (step.shape() != Shape{}) fail("a schedule's step must be a scalar, not {}", step.shape());
  return (cast(step, DType::float64) - start) / steps;
}

Output falling(const Output& rate, double first, double final) {
  const Attrs marks{{first_rate_attr, first}, {final_rate_attr, final}};
  return rate.graph().add(builtin_op("Identity"), {cast(rate, DType::float32)}, marks, "rate").output();
}

Output decay(const Output& exponent, const DecayOptions& options) {
  return falling(options.rate * pow(options.factor, exponent), options.rate, 0);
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
  const Output rate = falling(options.final_rate + amplitude * (1 + cos(std::numbers::pi * share)),
                              options.rate, options.final_rate);
  return options.warm_up_steps == 0 ? rate : warm_up(step, options.warm_up_steps, rate);
}

Output plateau_decay(const Graph& graph, const PlateauOptions& options) {
  if (!(options.factor > 0 && options.factor < 1) || options.patience < 1 || !(options.min_delta >= 0) ||
      !(options.min_rate >= 0 && options.min_rate <= options.rate)) {
    fail(
        "plateau_decay needs a factor between 0 and 1, a patience of at least 1, a min_rate from 0 to the "
        "rate, and a min_delta that is not negative");
  }
  const Scope scope = graph.scope("plateau_decay");
  const Variable rate =
      make_state(graph, graph.written_scope_path() + "state", DType::float32, {}, options.rate);
  const Attrs marks{{plateau_attr, rate.key()},
                    {factor_attr, options.factor},
                    {patience_attr, options.patience},
                    {min_rate_attr, options.min_rate},
                    {min_delta_attr, options.min_delta}};
  return graph.add(builtin_op("Identity"), {rate}, marks, "rate").output();
}

Output warm_up(const Output& step, int64_t steps, const Operand& rate) {
  const Scope scope = step.graph().scope("warm_up");
  const Output share = cast(minimum(periods(step, steps), 1), DType::float32);
  return share * cast(rate.like(share), DType::float32);
}

}  // namespace gradweave
