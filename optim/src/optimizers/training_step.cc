#include "optimizers/training_step.h"

#include <gradweave/ops.h>

#include <utility>

#include "optimizers/state_variable.h"
#include "optimizers/statistics.h"

namespace gradweave::detail {
namespace {

Variable state_like(const Variable& variable, std::string_view name) {
  return make_state(variable.graph(), fmt::format("{}/{}", variable.key(), name), variable.dtype(),
                    variable.shape(), 0);
}

Node set_to_zero(const std::vector<Variable>& sums) {
  std::vector<Node> writes;
  for (const Variable& sum : sums)
    writes.push_back(assign(sum, fill(sum.graph(), sum.shape(), 0, sum.dtype())).node());
  return group(writes, "clear");
}

/// Makes each gradient that of the step's earlier batches too.
void accumulate_into(TrainingStep& step, std::vector<Gradient>& gradients, const Node& move_statistics) {
  const Scope scope = move_statistics.graph().scope("accumulate");
  std::vector<Node> writes{move_statistics};
  for (const Output& check : check_statistics(move_statistics.control_inputs()))
    writes.push_back(check.node());
  for (auto& [variable, value] : gradients) {
    const Variable& sum = step.sums.emplace_back(state_like(variable, "Accumulated"));
    writes.push_back(assign_add(sum, value).node());
    value = sum + value;
  }
  step.gather = group(writes, "gather");
  step.clear = set_to_zero(step.sums);
}

Node move_averages(TrainingStep& step, const std::vector<Gradient>& gradients, double momentum) {
  const Scope scope = step.train.graph().scope("average");
  std::vector<Node> writes;
  for (const Gradient& gradient : gradients) {
    const Variable average = state_like(gradient.variable, "ExponentialMovingAverage");
    step.averages.push_back({gradient.variable, average});
    writes.push_back(assign_sub(average, (average - gradient.variable.ref()) * (1 - momentum)).node());
  }
  return group(writes);
}

}  // namespace

TrainingStep build_training_step(const Optimizer& optimizer, const Output& loss, MinimizeOptions options) {
  const Graph graph = loss.graph();
  TrainingStep step{.batches = std::exchange(options.accumulate, 1)};
  const double momentum = std::exchange(options.average_weights, 0);
  const bool accumulates = step.batches > 1;
  if (accumulates) step.share = placeholder_with_default(Operand(1).like(loss), "share");
  std::vector<Gradient> gradients =
      optimizer.compute_gradients(accumulates ? loss * step.share : loss, options);
  if (accumulates) accumulate_into(step, gradients, optimizer.update_statistics(loss));
  step.train = optimizer.apply_gradients(gradients, options);

  const Scope after = graph.control_dependencies({step.train});
  std::vector<Node> afterwards;
  if (accumulates) afterwards.push_back(set_to_zero(step.sums));
  if (momentum > 0) afterwards.push_back(move_averages(step, gradients, momentum));
  if (!afterwards.empty()) step.train = group(afterwards, "step");
  return step;
}

}  // namespace gradweave::detail
