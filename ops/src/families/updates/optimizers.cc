// The optimizers' Apply* ops.
#include "compute/optimizer_step.h"
#include "families/families.h"

namespace gradweave {
namespace {

Infos infer_apply(const OpContext& context) {
  const OptimizerStep rule(context);
  for (size_t input = 1; input < context.inputs.size(); ++input) {
    if (rule.is_scalar(input)) {
      with_rank(context.shape(input), 0, fmt::format("input {}", input));
    } else {
      merged(context.shape(0), context.shape(input), "the variable and its gradient or slot");
    }
  }
  return infer_like_input(context);
}

constexpr OpDef apply_op(std::string_view type, std::string_view inputs) {
  return {.type = type,
          .inputs = inputs,
          .infer = infer_apply,
          .prepare = prepare_optimizer_step,
          .gradient = not_differentiable,
          .kind = OpKind::stateful};
}

}  // namespace

Family optimizer_ops() {
  static constexpr OpDef ops[] = {
      apply_op("ApplyGradientDescent", "ref T:float, T, T"),
      apply_op("ApplyAdagrad", "ref T:float, ref T, T, T"),
      apply_op("ApplyMomentum", "ref T:float, ref T, T, T, T"),
      apply_op("ApplyRMSProp", "ref T:float, ref T, ref T, T, T, T, T, T"),
      apply_op("ApplyAdam", "ref T:float, ref T, ref T, T, T, T, T, T, T, T"),
  };
  return ops;
}

}  // namespace gradweave
