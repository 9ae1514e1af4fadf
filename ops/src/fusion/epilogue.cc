#include "fusion/epilogue.h"

#include "fusion/match.h"

namespace gradweave {

using plan::Value;

EpilogueMatch::EpilogueMatch(Value sums) : result(std::move(sums)) {
  if (plan::Step* add = only_reader(result, "AddV2")) {
    const Value& other = add->inputs[add->inputs[0].same_data(result) ? 1 : 0];
    const int64_t width = result.shape[-1];
    if (other.shape.rank() > 0 && other.shape[-1] == width && other.shape.size() == width) {
      bias = other;
      result = add->output();
    }
  }
  if (plan::Step* activation = only_reader(result, "Relu")) {
    relu = true;
    result = activation->output();
  }
}

std::vector<Value> EpilogueMatch::inputs(const Value& x, const Value& weights) const {
  return bias ? std::vector{x, weights, bias} : std::vector{x, weights};
}

}  // namespace gradweave
