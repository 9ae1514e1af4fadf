// Element-wise steps broadcast by themselves, so a broadcast goes after them, where it often is not needed at
// all.
#include "compute/chain.h"
#include "fusion/match.h"
#include "fusion/rules.h"

namespace gradweave {
namespace {

/// A Tile is a broadcast if it repeats only axes of length one.
bool is_broadcast(const plan::Value& value) {
  if (computed_by(value, "BroadcastTo")) return true;
  if (!computed_by(value, "Tile")) return false;
  return std::ranges::equal(value.step->inputs[0].shape.dims(), value.shape.dims(),
                            [](int64_t from, int64_t to) { return from == to || from == 1; });
}

}  // namespace

void sink_broadcasts(plan::Rewriter& rewriter) {
  plan::Step& step = *rewriter.step;
  if (step.op->prepare != prepare_map || step.type == "BiasAdd") return;
  const Shape& shape = step.outputs[0].shape;
  if (shape.size() == 0 || std::ranges::none_of(step.inputs, is_broadcast)) return;
  std::vector<plan::Value> inputs;
  for (const plan::Value& input : step.inputs)
    inputs.push_back(is_broadcast(input) ? input.step->inputs[0] : input);
  plan::Value result = rewriter.add(*step.op, inputs, *step.attrs).output();
  if (result.shape.size() != shape.size())
    result = add_op(rewriter, "BroadcastTo", {result, add_integers(rewriter, shape.dims())});
  plan::Rewriter::replace(step.output(), result);
}

}  // namespace gradweave
