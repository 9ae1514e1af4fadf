#include "fusion/chain/builder.h"

#include "compute/box.h"
#include "compute/isa.h"
#include "fusion/match.h"
#include "fusion/parts.h"

namespace gradweave {

using plan::Value;

void ChainBuilder::add(const plan::Step& step) {
  const TensorInfo& output = step.outputs[0];
  if (is_map(step)) {
    SmallVector<int, 3> operands;
    for (const Value& input : step.inputs) operands.push_back(operand(input, output.shape));
    const Map map = Map::of(step.type, *step.attrs, step.inputs.back().dtype(), output.dtype);
    return results_.push_back({&step, chain.add_map(map, operands, output.dtype)});
  }
  int result = chain.add_row_reduction(step.type == "Max" ? "Max" : "Sum",
                                       operand(step.inputs[0], step.inputs[0].shape));
  if (step.type == "Mean") {
    const Map divide{kernel_table().find_map("DivideBy", output.dtype), static_cast<double>(shape_.width)};
    result = chain.add_map(divide, std::array{result}, output.dtype);
  }
  results_.push_back({&step, result});
}

int ChainBuilder::operand(const Value& value, const Shape& to) {
  const DType dtype = value.dtype();
  const bool is_broadcast = value.shape.size() != to.size();
  if (is_broadcast && to.size() == shape_.count && shape_.spreads(value, to))
    return chain.add_spread(operand(value, value.shape));
  if (const Result* result = std::ranges::find(results_, value.step, &Result::step); result != results_.end())
    return result->operand;
  if (is_broadcast) return input(value, StridedView::broadcast(dtype, value.shape, to));
  // A steady slice that is still a step is one that the session does not keep.
  if (const plan::Step& slice = *value.step; value.is_steady() && is_op(slice, "StridedSlice")) {
    const Infos infos = slice.input_infos();
    return input(slice.inputs[0], StridedBox({slice.type, *slice.attrs, infos}, infos[0].shape).view(dtype));
  }
  const std::optional<Part> part = Part::of(value);
  return part ? input(part->whole, part->view()) : input(value, StridedView::whole(dtype, to.size()));
}

int ChainBuilder::input(const Value& value, const StridedView& view) {
  for (size_t index = 0; index < inputs.size(); ++index) {
    if (inputs[index].same_data(value) && views_[index].first == view) return views_[index].second;
  }
  inputs.push_back(value);
  return views_.emplace_back(view, chain.add_input(value.dtype(), view)).second;
}

}  // namespace gradweave
