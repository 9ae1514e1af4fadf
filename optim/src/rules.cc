// The optimizers that are one op for each variable, and share no state among variables.
#include <gradweave/ops.h>
#include <gradweave/optim/optimizer.h>

#include "core/fail.h"

namespace gradweave {
namespace {

using Inputs = std::vector<Output>;

Output scalar_for(const Variable& variable, const Operand& value) {
  return cast(value.like(variable), variable.dtype());
}

/// One node of `type` for each variable, with the inputs that `inputs_for(variable, gradient)` lists.
template <class InputsFor>
std::vector<Node> apply_rule(std::string_view type, const std::vector<Gradient>& gradients,
                             const InputsFor& inputs_for, const Attrs& attrs = {}) {
  std::vector<Node> updates;
  for (const auto& [variable, gradient] : gradients) {
    const Scope scope = variable.graph().scope("update_" + variable.key());
    updates.push_back(variable.graph().add(builtin_op(type), inputs_for(variable, gradient), attrs));
  }
  return updates;
}

void check_share(std::string_view name, double value) {
  if (!(value >= 0 && value < 1)) fail("{} must be at least 0 and below 1, not {}", name, value);
}

}  // namespace

std::vector<Node> SGD::build_updates(const std::vector<Gradient>& gradients) const {
  check_share("SGD: momentum", options_.momentum);
  if (options_.momentum == 0) {
    return apply_rule("ApplyGradientDescent", gradients,
                      [&](const Variable& variable, const Output& gradient) {
                        return Inputs{variable.ref(), scalar_for(variable, options_.learning_rate), gradient};
                      });
  }
  const auto inputs_for = [&](const Variable& variable, const Output& gradient) {
    return Inputs{variable.ref(), make_slot(variable).ref(), scalar_for(variable, options_.learning_rate),
                  gradient, scalar_for(variable, options_.momentum)};
  };
  return apply_rule("ApplyMomentum", gradients, inputs_for, {{"use_nesterov", options_.nesterov}});
}

std::vector<Node> RMSProp::build_updates(const std::vector<Gradient>& gradients) const {
  check_share("RMSProp: rho", options_.rho);
  check_share("RMSProp: momentum", options_.momentum);
  return apply_rule("ApplyRMSProp", gradients, [&](const Variable& variable, const Output& gradient) {
    return Inputs{variable.ref(),
                  make_slot(variable).ref(),
                  make_slot(variable).ref(),
                  scalar_for(variable, options_.learning_rate),
                  scalar_for(variable, options_.rho),
                  scalar_for(variable, options_.momentum),
                  scalar_for(variable, options_.epsilon),
                  gradient};
  });
}

std::vector<Node> Adagrad::build_updates(const std::vector<Gradient>& gradients) const {
  if (!(options_.initial_accumulator > 0))
    fail("Adagrad: initial_accumulator must be positive, not {}", options_.initial_accumulator);
  return apply_rule("ApplyAdagrad", gradients, [&](const Variable& variable, const Output& gradient) {
    return Inputs{variable.ref(), make_slot(variable, options_.initial_accumulator).ref(),
                  scalar_for(variable, options_.learning_rate), gradient};
  });
}

}  // namespace gradweave
