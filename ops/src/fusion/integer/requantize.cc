// Bytes that are dequantised, perhaps added to others, and quantised again, in one step or none.
#include "fusion/integer/rescaling.h"
#include "fusion/rules.h"

namespace gradweave {

void fuse_requantization(plan::Rewriter& rewriter) {
  if (!is_byte(rewriter.step->outputs[0].dtype) || rewriter.step->output().is_steady()) return;
  std::vector<plan::Step*> steps{rewriter.step};
  std::optional<Dequantized> x;
  constexpr size_t most_steps = 10;
  while (!(x = Dequantized::of(steps.back()->inputs[0]))) {
    plan::Step* earlier = steps.back()->inputs[0].step;
    if (steps.size() == most_steps || !is_builtin(*earlier) || earlier->inputs.empty()) return;
    steps.push_back(earlier);
  }
  if (!x->is_per_tensor() || !x->transposes.empty() || !x->scale) return;
  RescalingMatch match(rewriter, steps.back()->inputs[0], 0, true);
  if (!match.scale_by(x->scale) ||
      !std::all_of(steps.rbegin(), steps.rend(), [&](plan::Step* step) { return match.take(*step); }))
    return;
  const plan::Value& result = match.result;
  if (match.restores(*x)) return plan::Rewriter::replace(result, x->levels);
  std::vector<plan::Value> inputs{x->levels};
  std::string name = "Dequantize";
  const IntegerSlots slots = match.slots(*x, inputs, name);
  plan::Rewriter::replace(
      result,
      rewriter.add(name, inputs, {{result.dtype(), result.shape}}, rescale_kernel(result.shape.size(), slots))
          .output());
}

}  // namespace gradweave
