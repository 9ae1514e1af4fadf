#include "optimizers/apply_rule.h"

namespace gradweave {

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

}  // namespace gradweave
