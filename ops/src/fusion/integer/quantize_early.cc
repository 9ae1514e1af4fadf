// Quantising keeps the order of numbers, so it can come before a max pool or a concatenation. Those then move
// bytes, and the quantising meets the step that can do it in passing.
#include "compute/pooling.h"
#include "fusion/integer/dequantized.h"
#include "fusion/rules.h"
#include "support/window.h"

namespace gradweave {
namespace {

using plan::Step;
using plan::Value;

bool keeps_order(const Step& step) {
  if (is_op(step, "Round")) return true;
  const bool divides = is_op(step, "RealDiv");
  if (!divides && !is_op(step, "AddV2") && !is_op(step, "Maximum") && !is_op(step, "Minimum")) return false;
  const std::optional<double> number = known_number(step.inputs[1]);
  return number && (!divides || *number > 0);
}

}  // namespace

void quantize_early(plan::Rewriter& rewriter) {
  Step& cast = *rewriter.step;
  const DType dtype = cast.outputs[0].dtype;
  if (!is_byte(dtype) || !is_floating(cast.inputs[0].dtype())) return;
  if (const Step& widening = *cast.inputs[0].step;
      is_op(widening, "Cast") && widening.inputs[0].dtype() == dtype)
    return plan::Rewriter::replace(cast.output(), widening.inputs[0]);

  std::vector<const Step*> steps{&cast};
  constexpr size_t most_steps = 6;
  const auto earlier = [&]() -> const Step& { return *steps.back()->inputs[0].step; };
  while (steps.size() < most_steps && steps.back()->inputs[0].has_one_use() && keeps_order(earlier()))
    steps.push_back(&earlier());
  const Step& source = earlier();
  if (!steps.back()->inputs[0].has_one_use() || (!is_op(source, "MaxPool") && !is_op(source, "ConcatV2")))
    return;

  std::vector<Value> inputs = source.inputs;
  for (Value& input : std::span(inputs).first(source.type == "MaxPool" ? 1 : inputs.size() - 1)) {
    for (auto step = steps.rbegin(); step != steps.rend(); ++step) {
      std::vector<Value> operands = (*step)->inputs;
      for (Value& operand : operands) operand.shape = Shape{};
      operands[0] = input;
      input = rewriter.add(*(*step)->op, operands, *(*step)->attrs).output();
    }
  }
  const Shape& images = inputs[0].shape;
  Step& moved = source.type == "ConcatV2"
                    ? rewriter.add(*source.op, inputs, *source.attrs)
                    : rewriter.add("IntegerMaxPool", inputs, {{dtype, source.outputs[0].shape}},
                                   byte_max_pool_kernel(read_pool(*source.attrs, images), images[0], dtype));
  plan::Rewriter::replace(cast.output(), moved.output());
}

}  // namespace gradweave
