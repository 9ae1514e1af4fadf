// A product or a convolution of dequantised operands, with all that rescales its result, as one step on the
// bytes.
#include "fusion/integer/rescaling.h"
#include "fusion/rules.h"

namespace gradweave {
namespace {

using plan::Value;

Value column_scales(plan::Rewriter& rewriter, const IntegerOperands& operands) {
  const Value& scale = operands.weights.scale;
  const int64_t count = scale.shape.size(), shared = operands.columns_per_scale;
  if (count == 1 || count == operands.columns) return scale.as({count});
  const Value shape = add_integers(rewriter, {operands.columns / (count * shared), count, shared});
  return add_op(rewriter, "BroadcastTo", {scale.as({count, 1}), shape}).as({operands.columns});
}

/// As far as nothing else reads what the kernel would hide.
std::optional<RescalingMatch> longest_rescaling(plan::Rewriter& rewriter, const IntegerOperands& operands,
                                                bool takes_addend) {
  RescalingMatch match(rewriter, rewriter.step->output(), operands.columns, takes_addend);
  if (operands.weights.scale) match.scale_by(column_scales(rewriter, operands));
  if (operands.x.scale) match.scale_by(operands.x.scale);
  std::optional<RescalingMatch> longest;
  constexpr int most_steps = 20;
  for (int steps = 0; steps < most_steps; ++steps) {
    if (match.is_whole()) longest = match;
    plan::Step* reader = sole_reader(match.result);
    if (!reader || !match.take(*reader)) break;
  }
  return longest;
}

}  // namespace

void fuse_integer_product(plan::Rewriter& rewriter) {
  const plan::Step& step = *rewriter.step;
  const std::optional<IntegerOperands> operands = IntegerOperands::of(step);
  if (!operands) return;
  std::optional<Convolution> convolution;
  if (!is_product(step))
    convolution.emplace(OpContext{step.type, *step.attrs, step.input_infos(), step.outputs});
  const bool is_depthwise = convolution && convolution->groups > 1;
  const std::optional<RescalingMatch> rescaling = longest_rescaling(rewriter, *operands, !is_depthwise);
  if (!rescaling) return;

  const auto& [x, weights, columns, is_transposed, shared] = *operands;
  std::vector<Value> inputs{x.arranged(rewriter, x.levels),
                            weights.arranged(rewriter, as_float32(rewriter, weights.centred))};
  std::string name = is_depthwise ? "IntegerDepthwiseConv" : convolution ? "IntegerConv" : "IntegerProduct";
  const IntegerSlots slots = rescaling->slots(x, inputs, name);
  Kernel kernel;
  if (is_depthwise) {
    kernel = integer_depthwise_kernel(*convolution, slots);
  } else {
    const IntegerShape shape = convolution
                                   ? IntegerShape{convolution->window, convolution->batch, columns}
                                   : IntegerShape::of_product(step.outputs[0].shape.size() / columns, columns,
                                                              weights.shape.size() / columns);
    const IntegerFormat& format = integer_format(weights.fits_signed_bytes());
    inputs[1] = prepacked(rewriter, inputs[1], pack_integer_weights(shape, format, is_transposed));
    kernel = integer_product_kernel(shape, format, slots);
  }
  const Value& result = rescaling->result;
  plan::Rewriter::replace(
      result, rewriter.add(name, inputs, {{result.dtype(), result.shape}}, std::move(kernel)).output());
}

}  // namespace gradweave
