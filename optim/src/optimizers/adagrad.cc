#include "optimizers/apply_rule.h"

namespace gradweave {

std::vector<Node> Adagrad::build_updates(const std::vector<Gradient>& gradients) const {
  if (!(options_.initial_accumulator > 0))
    fail("Adagrad: initial_accumulator must be positive, not {}", options_.initial_accumulator);
  return apply_rule("ApplyAdagrad", gradients, [&](const Variable& variable, const Output& gradient) {
    return Inputs{variable.ref(), make_slot(variable, options_.initial_accumulator).ref(),
                  scalar_for(variable, options_.learning_rate), gradient};
  });
}

}  // namespace gradweave
