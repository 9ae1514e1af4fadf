#include "compute/gemm/gemm.h"
#include "fusion/match.h"
#include "fusion/rules.h"

namespace gradweave {

/// A product reads a factor whose last two axes are swapped where it lies.
void absorb_transposes(plan::Rewriter& rewriter) {
  plan::Step& step = *rewriter.step;
  if (!computed_by(step.inputs[0], "Transpose") && !computed_by(step.inputs[1], "Transpose")) return;
  const auto [flip_a, flip_b] = transposes(step.type, *step.attrs);
  std::array flips{flip_a, flip_b};
  std::vector<plan::Value> factors = step.inputs;
  for (const int side : {0, 1}) {
    const plan::Step* transpose = computed_by(factors[side], "Transpose");
    if (!transpose) continue;
    Dims swapped = first_axes(factors[side].shape.rank());
    std::swap(swapped.back(), swapped[swapped.size() - 2]);
    if (transpose->inputs[1].constant().to_vector<int64_t>() != swapped) continue;
    factors[side] = transpose->inputs[0];
    flips[side] = !flips[side];
  }
  if (factors == step.inputs) return;
  plan::Rewriter::replace(
      step.output(), add_op(rewriter, "BatchMatMulV2", factors, {{"adj_x", flips[0]}, {"adj_y", flips[1]}}));
}

}  // namespace gradweave
