#include "fusion/rules.h"

namespace gradweave {

/// These ops change nothing unless they change the number of elements, like the sums over no axes that the
/// gradients of broadcasting leave.
void drop_no_ops(plan::Rewriter& rewriter) {
  plan::Step& step = *rewriter.step;
  if (step.outputs.empty() || step.inputs[0].shape.size() != step.outputs[0].shape.size()) return;
  // Only IdentityN has several.
  for (int output = 1; output < std::ssize(step.outputs); ++output)
    plan::Program::redirect(step.output(output), step.inputs[output]);
  plan::Rewriter::replace(step.output(), step.inputs[0]);
}

}  // namespace gradweave
