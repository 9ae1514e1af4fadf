#include "optimizers/apply_rule.h"

namespace gradweave {

std::vector<Node> Adam::build_updates(const std::vector<Gradient>& gradients) const {
  for (const double beta : {options_.beta1, options_.beta2}) check_share("Adam: beta1 and beta2", beta);
  const Variable& first = gradients[0].variable;
  const Variable beta1_power = make_scalar(first, "beta1_power", options_.beta1);
  const Variable beta2_power = make_scalar(first, "beta2_power", options_.beta2);
  const Output beta1 = Operand(options_.beta1).like(first);
  const Output beta2 = Operand(options_.beta2).like(first);
  const std::vector<Output> scalars{beta1_power, beta2_power, options_.learning_rate.like(first),
                                    beta1,       beta2,       Operand(options_.epsilon).like(first)};

  const auto inputs_for = [&](const Variable& variable, const Output& gradient) {
    Inputs inputs{variable.ref(), make_slot(variable).ref(), make_slot(variable).ref()};
    for (const Output& scalar : scalars) inputs.push_back(cast(scalar, variable.dtype()));
    inputs.push_back(gradient);
    return inputs;
  };
  const Scope after = first.graph().control_dependencies(apply_rule("ApplyAdam", gradients, inputs_for));
  return {assign(beta1_power, beta1_power * beta1).node(), assign(beta2_power, beta2_power * beta2).node()};
}

AdamW::AdamW(AdamWOptions options)
    : Adam({options.learning_rate, options.beta1, options.beta2, options.epsilon}),
      options_(std::move(options)) {}

std::vector<Node> AdamW::build_updates(const std::vector<Gradient>& gradients) const {
  if (!(options_.weight_decay >= 0)) fail("AdamW: weight_decay cannot be {}", options_.weight_decay);
  const Graph graph = gradients[0].variable.graph();
  std::vector<Node> decays;
  for (const Gradient& gradient : gradients) {
    const Variable& variable = gradient.variable;
    if (options_.decays && !options_.decays(variable)) continue;
    const Scope scope = graph.scope("decay_" + variable.key());
    const Output share = scalar_for(variable, options_.learning_rate) * options_.weight_decay;
    decays.push_back(assign_sub(variable, variable * share).node());
  }
  const Scope after = graph.control_dependencies(decays);
  return Adam::build_updates(gradients);
}

}  // namespace gradweave
