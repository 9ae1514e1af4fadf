// The gradient of a weight that is used at many steps is a sum of shallow products a' b. Stacking the factors
// makes it one deep product, which writes the result once.
#include "compute/gemm/gemm.h"
#include "fusion/match.h"
#include "fusion/rules.h"

namespace gradweave {

using plan::Value;

void join_products(plan::Rewriter& rewriter) {
  plan::Step& step = *rewriter.step;
  const Shape& shape = step.outputs[0].shape;
  if (!is_tunable(step) || shape.rank() != 2) return;
  std::vector<Value> terms;
  std::array<std::vector<Value>, 2> factors;
  for (const Value& term : step.inputs) {
    const plan::Step* product =
        term.has_one_use() && is_product(*term.step) && term == term.step->output() ? term.step : nullptr;
    const MatMulOptions flips = product ? transposes(product->type, *product->attrs) : MatMulOptions();
    // The copies of the factors must be smaller than the term that they save.
    if (flips.transpose_a && !flips.transpose_b &&
        product->inputs[0].shape.size() + product->inputs[1].shape.size() <= shape.size()) {
      for (const int side : {0, 1}) factors[side].push_back(product->inputs[side]);
    } else {
      terms.push_back(term);
    }
  }
  if (factors[0].size() < 3) return;
  const auto stacked = [&](std::vector<Value> parts) {
    parts.push_back(rewriter.constant(Tensor::scalar(0)));
    return add_op(rewriter, "ConcatV2", std::move(parts));
  };
  terms.push_back(
      add_op(rewriter, "MatMul", {stacked(factors[0]), stacked(factors[1])}, {{"transpose_a", true}}));
  plan::Rewriter::replace(step.output(), terms.size() == 1 ? terms[0] : add_op(rewriter, "AddN", terms));
}

}  // namespace gradweave
