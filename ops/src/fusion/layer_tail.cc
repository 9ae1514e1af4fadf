#include "fusion/layer_tail.h"

namespace gradweave {

using plan::Rewriter;
using plan::Value;

LayerTail::LayerTail(Value sums) : result(std::move(sums)) {
  if (plan::Step* add = Rewriter::only_reader(result, "AddV2")) {
    const Value& other = add->inputs[add->inputs[0].same_data(result) ? 1 : 0];
    const int64_t width = result.shape[-1];
    if (other.shape.rank() > 0 && other.shape[-1] == width && other.shape.size() == width) {
      bias = other;
      result = add->output();
    }
  }
  if (plan::Step* activation = Rewriter::only_reader(result, "Relu")) {
    relu = true;
    result = activation->output();
  }
}

std::vector<Value> LayerTail::inputs(const Value& x, const Value& weights) const {
  return bias ? std::vector{x, weights, bias} : std::vector{x, weights};
}

bool is_tunable(const Rewriter& rewriter) {
  const plan::Step& step = *rewriter.step;
  return rewriter.phase == plan::Phase::fuse && step.outputs[0].dtype == DType::float32 &&
         step.outputs[0].shape.size() > 0 &&
         std::ranges::all_of(step.inputs, [](const Value& input) { return input.shape.size() > 0; });
}

}  // namespace gradweave
