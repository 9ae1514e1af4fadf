#include "fusion/chain/builder.h"

#include "compute/isa.h"
#include "fusion/match.h"
#include "fusion/parts.h"

namespace gradweave {

using plan::Value;

void ChainBuilder::add(plan::Rewriter& rewriter, const plan::Step& step) {
  const TensorInfo& output = step.outputs[0];
  if (is_map(step)) {
    std::vector<int> operands;
    for (const Value& input : step.inputs) operands.push_back(operand(input, output.shape));
    const std::vector<TensorInfo> infos = step.input_infos();
    results_[&step] =
        chain.add_map(Map::of({step.type, *step.attrs, infos, step.outputs}), operands, output.dtype);
    return;
  }
  int result = chain.add_row_reduction(step.type == "Max" ? "Max" : "Sum",
                                       operand(step.inputs[0], step.inputs[0].shape));
  if (step.type == "Mean") {
    const Value terms = add_number(rewriter, static_cast<double>(shape_.width), output.dtype);
    result = chain.add_map({kernel_table().find_map("RealDiv", output.dtype)},
                           {result, operand(terms, output.shape)}, output.dtype);
  }
  results_[&step] = result;
}

int ChainBuilder::operand(const Value& value, const Shape& to) {
  const DType dtype = value.dtype();
  const bool is_broadcast = value.shape.size() != to.size();
  if (is_broadcast && to.size() == shape_.count && shape_.spreads(value, to))
    return chain.add_spread(operand(value, value.shape));
  if (const auto result = results_.find(value.step); result != results_.end()) return result->second;
  if (is_broadcast) return input(value, StridedView::broadcast(dtype, value.shape, to));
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
