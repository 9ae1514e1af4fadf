// What the built-in optimizers share. Each is one op for each variable.
#pragma once

#include <gradweave/ops.h>
#include <gradweave/optim/optimizer.h>

#include "core/fail.h"

namespace gradweave {

using Inputs = std::vector<Output>;

inline Output scalar_for(const Variable& variable, const Operand& value) {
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

inline void check_share(std::string_view name, double value) {
  if (!(value >= 0 && value < 1)) fail("{} must be at least 0 and below 1, not {}", name, value);
}

}  // namespace gradweave
