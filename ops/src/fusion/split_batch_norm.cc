#include <algorithm>

#include "compute/batch_norm.h"
#include "fusion/rules.h"

namespace gradweave {

using plan::Value;

/// Spells the second stage as element-wise steps, which can then join the activation and the residual sum.
void split_batch_norm(plan::Rewriter& rewriter) {
  plan::Step& step = *rewriter.step;
  const bool is_forward = step.type == "FusedBatchNormV3";
  const Infos infos = step.input_infos();
  const OpContext context{step.type, *step.attrs, infos, step.outputs};
  plan::Step& vectors = is_forward
                            ? rewriter.add("BatchNormStatistics", step.inputs, Infos(6, step.outputs[1]),
                                           batch_norm_statistics(context))
                            : rewriter.add("BatchNormGradientSums", step.inputs, Infos(5, step.outputs[1]),
                                           batch_norm_gradient_sums(context));
  vectors.nodes = step.nodes;
  const auto apply = [&](std::string_view type, const Value& a, const Value& b) {
    return rewriter.add(builtin_op(type), {a, b}).output();
  };
  const std::vector<Value> in = step.inputs;
  Value result;
  if (is_forward) {
    result = apply("AddV2", apply("Mul", apply("Sub", in[0], vectors.output(4)), vectors.output(5)), in[2]);
  } else {
    const Value through_statistics =
        apply("AddV2", apply("Mul", apply("Sub", in[1], in[3]), vectors.output(3)), vectors.output(4));
    result = apply("AddV2", apply("Mul", in[0], vectors.output(2)), through_statistics);
  }
  // The outputs that remain are empty, so any step can stand for them.
  for (int output = std::ssize(step.outputs) - 1; output > 0; --output) {
    plan::Program::redirect(step.output(output), vectors.output(std::min(output - 1, 4)));
  }
  plan::Rewriter::replace(step.output(), result);
}

}  // namespace gradweave
