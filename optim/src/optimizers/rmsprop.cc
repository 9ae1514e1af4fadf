#include "optimizers/apply_rule.h"

namespace gradweave {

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

}  // namespace gradweave
