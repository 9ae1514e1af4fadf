#include "compute/gemm/gemm.h"
#include "compute/isa.h"
#include "fusion/match.h"
#include "fusion/rules.h"

namespace gradweave {

/// Vectors run along a product's columns. Where a' b has too few to fill one, as the gradient of a
/// classifier's weights does, its transpose b' a fills them all.
void turn_narrow_product(plan::Rewriter& rewriter) {
  plan::Step& step = *rewriter.step;
  const auto [flip_a, flip_b] = transposes(step.type, *step.attrs);
  const Shape& shape = step.outputs[0].shape;
  constexpr int64_t least_rows = 128;
  // The result's transposition takes as long as this many terms.
  constexpr int64_t least_depth = 80;
  if (!is_tunable(step) || !flip_a || flip_b || shape[0] < least_rows ||
      step.inputs[0].shape[0] < least_depth || shape[1] > 12 ||
      shape[1] % (kernel_table().tuned.panel / 2) == 0)
    return;
  const plan::Value turned =
      add_op(rewriter, "MatMul", {step.inputs[1], step.inputs[0]}, {{"transpose_a", true}});
  plan::Rewriter::replace(step.output(),
                          add_op(rewriter, "Transpose", {turned, add_integers(rewriter, {1, 0})}));
}

}  // namespace gradweave
