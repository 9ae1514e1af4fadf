#include <gradweave/ops.h>
#include <gradweave/optim/optimizer.h>

#include <set>

#include "core/fail.h"
#include "distributed/combining.h"
#include "ops/identity.h"
#include "ops/moving_statistics.h"
#include "optimizers/state_variable.h"
#include "optimizers/statistics.h"

namespace gradweave {
namespace {

/// Gradients whose norm overflows float32 are the very ones to clip, so the norm is taken in float64.
void clip_joint_norm(std::vector<Gradient>& gradients, double limit) {
  std::vector<Output> squares;
  for (const Gradient& gradient : gradients)
    squares.push_back(reduce_sum(square(cast(gradient.value, DType::float64))));
  const Output factor = limit / maximum(sqrt(add_n(squares), "global_norm"), limit);
  for (Gradient& gradient : gradients) gradient.value = gradient.value * cast(factor, gradient.value.dtype());
}

std::vector<Gradient> clipped(std::vector<Gradient> gradients, const MinimizeOptions& options) {
  if (!(options.clip_value >= 0 && options.clip_norm >= 0)) {
    fail("clip_value and clip_norm cannot be {} and {}", options.clip_value, options.clip_norm);
  }
  if (options.clip_value == 0 && options.clip_norm == 0) return gradients;
  const Scope scope = gradients[0].value.graph().scope("clip");
  if (options.clip_value > 0) {
    for (Gradient& gradient : gradients)
      gradient.value = clip_by_value(gradient.value, -options.clip_value, options.clip_value);
  }
  if (options.clip_norm > 0) clip_joint_norm(gradients, options.clip_norm);
  return gradients;
}

/// Our planner puts an update after every read of the old value by itself. TensorFlow does not, and in an
/// exported graph would change weights that other gradients are still reading.
Node all_computed(const std::vector<Output>& gradients) {
  std::vector<Node> nodes;
  // To wait for a node with several outputs would compute it even where its gradient is fed.
  for (const Output& value : gradients) {
    nodes.push_back((value.node().output_count() == 1 ? value : identity(value)).node());
  }
  return group(nodes, "all_gradients");
}

/// What `gradient` is summed from, as far as look-ups go into it. Reading their sum would lay the whole table
/// out.
std::vector<Output> sparse_parts(const Output& gradient) {
  std::vector<Output> parts;
  for (std::vector<Output> pending{gradient}; !pending.empty();) {
    const Node node = pending.back().node();
    pending.pop_back();
    if (is_op(node, {"UnsortedSegmentSum"})) {
      parts.push_back(node.input(0));
    } else if (is_op(node, {"AddN"})) {
      std::ranges::copy(node.inputs(), std::back_inserter(pending));
    } else {
      return {gradient};
    }
  }
  return parts;
}

/// The squares' sum is finite only if each square is, and most rules keep squares.
std::vector<Output> finiteness_checks(const std::vector<Gradient>& gradients,
                                      const std::vector<Node>& statistics) {
  const Graph graph = gradients[0].variable.graph();
  const Scope scope = graph.scope("check_finite");
  std::vector<Output> checks = check_statistics(statistics);
  for (const auto& [variable, value] : gradients) {
    for (const Output& part : sparse_parts(value)) {
      checks.push_back(check_numerics(
          graph.add(builtin_op("L2Loss"), {part}).output(),
          fmt::format(
              "the gradient of '{}' is not finite, or its square is not; look for a root, a logarithm or a "
              "division at 0, scale the inputs, or lower the learning rate",
              variable.key())));
    }
  }
  return checks;
}

}  // namespace

Variable global_step(const Graph& graph) {
  if (graph.contains("global_step")) return graph.variable("global_step");
  return variable(graph, "global_step/", {}, init::zeros(), {.dtype = DType::int64, .trainable = false});
}

Node Optimizer::minimize(const Output& loss, const MinimizeOptions& options) const {
  return apply_gradients(compute_gradients(loss, options), options);
}

std::vector<Gradient> Optimizer::compute_gradients(const Output& loss, const MinimizeOptions& options) const {
  std::vector<Variable> variables = options.variables.value_or(loss.graph().trainable_variables());
  // A layer's list of variables has its moving statistics too.
  std::erase_if(variables, [&](const Variable& variable) {
    return options.variables ? !variable.trainable() && !gamma_of_statistic(variable.key()).empty()
                             : !is_floating(variable.dtype());
  });
  if (variables.empty()) fail("there is no variable to train for the loss '{}'", loss.name());

  const std::vector<Output> values = gradients(loss, {variables.begin(), variables.end()});
  std::vector<Gradient> found;
  for (size_t index = 0; index < values.size(); ++index) {
    if (values[index]) found.push_back({variables[index], values[index]});
  }
  if (found.empty()) {
    fail(
        "the loss '{}' has no gradient for any of the {} variables to train, such as '{}'; look for a "
        "stop_gradient, an argmax or a cast to integers on the way",
        loss.name(), variables.size(), variables[0].key());
  }
  return averaged(world_, std::move(found));
}

Node Optimizer::apply_gradients(const std::vector<Gradient>& gradients,
                                const MinimizeOptions& options) const {
  if (gradients.empty()) fail("apply_gradients needs at least one gradient");
  if (options.accumulate != 1 || options.average_weights != 0)
    fail(
        "'accumulate' and 'average_weights' are options of Model::compile, since it takes fit() to run them");
  const Graph graph = gradients[0].variable.graph();
  std::set<std::string> keys;
  std::vector<Output> values;
  for (const auto& [variable, value] : gradients) {
    if (variable.graph() != graph || value.graph() != graph)
      fail("the gradient of '{}' belongs to another graph", variable.key());
    if (!keys.insert(variable.key()).second) fail("the variable '{}' is listed twice", variable.key());
    if (value.dtype() != variable.dtype() || !value.shape().is_compatible_with(variable.shape())) {
      fail("the variable '{}' is {} {}, but its gradient is {} {}", variable.key(), variable.dtype(),
           variable.shape(), value.dtype(), value.shape());
    }
    values.push_back(value);
  }

  const std::vector<Node> own_statistics = statistics_trained_by(gradients);
  const Scope scope = graph.scope(name());
  const std::vector<Gradient> applied = clipped(averaged(world_, gradients), options);
  const std::vector<Node> statistics = averaged_statistics(world_, own_statistics);
  if (options.check_finite)
    std::ranges::copy(finiteness_checks(applied, statistics), std::back_inserter(values));
  std::vector<Node> updates;
  {
    const Scope after = graph.control_dependencies({all_computed(values)});
    updates = build_updates(applied);
  }
  updates.insert(updates.end(), statistics.begin(), statistics.end());
  if (options.global_step) {
    const Scope after = graph.control_dependencies(updates);
    updates = {assign_add(options.global_step, 1, "count_step").node()};
  }
  return group(updates, scope.path());
}

Variable Optimizer::make_slot(const Variable& variable, double initial) const {
  return make_state(variable.graph(), fmt::format("{}/{}", variable.key(), name()), variable.dtype(),
                    variable.shape(), initial);
}

Variable Optimizer::make_scalar(const Variable& like, std::string_view key, double initial) const {
  const std::string inside = like.graph().written_scope_path();
  const std::string outside = inside.substr(0, ('/' + inside).rfind(fmt::format("/{}/", name())));
  return make_state(like.graph(), outside + std::string(key), like.dtype(), {}, initial);
}

}  // namespace gradweave
