// A step that reads transposed values works on their sources instead, and its result is transposed. So the
// transposes around the ops of a channels-first model travel on until they meet and cancel.
#include "compute/chain.h"
#include "fusion/layout/permuted.h"
#include "fusion/rules.h"

namespace gradweave {
namespace {

using plan::Step;
using plan::Value;

/// On a transpose that this rule has put before a step. Sinking it would undo the rule's work.
constexpr const char* settled_attr = "_settled";

bool is_one_of(const Step& step, std::initializer_list<std::string_view> types) {
  return std::ranges::count(types, step.type) > 0;
}

/// The order in which most of these lie, if sinking leaves no more transposes than it finds.
std::optional<Dims> prevailing_order(std::span<const Value> operands, const Shape& result, bool broadcasts) {
  std::optional<Dims> order;
  int64_t largest = 0;
  int balance = 0;
  for (const Value& operand : operands) {
    if (operand.is_steady() || operand.shape.rank() != result.rank()) continue;
    if (broadcasts && operand.shape.size() < result.size()) continue;
    const std::optional<Permuted> permuted = Permuted::of(operand);
    if (permuted && operand.step->attrs->contains(settled_attr)) return std::nullopt;
    balance += permuted ? 1 : -1;
    if (permuted && operand.shape.size() > largest) {
      largest = operand.shape.size();
      order = permuted->order;
    }
  }
  // In a tie, images go on: the next convolution will cancel the result's transpose.
  return balance > 0 || (balance == 0 && result.rank() >= 4) ? order : std::nullopt;
}

class Sinker {
 public:
  Sinker(plan::Rewriter& rewriter, Dims order)
      : rewriter_(rewriter), step_(*rewriter.step), order_(std::move(order)), inverse_(inverse_of(order_)) {}

  /// An operand of the step, which may lack leading axes.
  void move_data(size_t input) {
    Dims dims = inputs[input].shape.dims();
    if (inputs[input].shape.size() == 1 && dims.size() < order_.size()) return;
    dims.insert(dims.begin(), order_.size() - dims.size(), 1);
    inputs[input] = transposed(rewriter_, inputs[input].as(Shape(dims)), order_, {{settled_attr, true}});
  }

  void move_axes(size_t input) {
    Dims axes = inputs[input].constant().to_vector<int64_t>();
    for (int64_t& axis : axes) axis = inverse_[resolve_axis(axis, static_cast<int>(order_.size()))];
    inputs[input] = rewriter_.constant(Tensor::of(inputs[input].shape, axes));
  }

  /// A list with `width` numbers for each axis. Where it ends early, it has `filler`.
  void move_list(size_t input, int64_t width = 1, int64_t filler = 0) {
    Dims given = inputs[input].constant().to_vector<int64_t>(), moved;
    given.resize(order_.size() * width, filler);
    for (const int64_t axis : order_)
      moved.insert(moved.end(), given.begin() + axis * width, given.begin() + (axis + 1) * width);
    inputs[input] = rewriter_.constant(
        Tensor::of(width == 1 ? Shape{order_.size()} : Shape{order_.size(), width}, moved));
  }

  void move_strided_box() {
    const int64_t listed = inputs[1].shape.size();
    for (const char* name : {"begin_mask", "end_mask"}) {
      int64_t moved = 0;
      for (int place = 0; const int64_t axis : order_)
        moved |= (axis >= listed ? 1 : attrs.get<int64_t>(name, 0) >> axis & 1) << place++;
      attrs.set(name, moved);
    }
    move_list(1);
    move_list(2);
    move_list(3, 1, 1);
  }

  /// The results have the rank of the operands, but for axes of size 1 that their readers may not see.
  void finish() {
    Step& moved = rewriter_.add(*step_.op, inputs, attrs);
    for (int output = 0; output < std::ssize(step_.outputs); ++output)
      plan::Rewriter::replace(step_.output(output), transposed(rewriter_, moved.output(output), inverse_));
    // One that can fail is not removed for being unused.
    if (step_.alive) plan::Program::remove(step_);
  }

 private:
  plan::Rewriter& rewriter_;
  Step& step_;
  Dims order_;
  Dims inverse_;

 public:
  std::vector<Value> inputs = step_.inputs;
  Attrs attrs = *step_.attrs;
};

bool keeps_its_axes(const Step& strided_slice) {
  return strided_slice.inputs[0].shape.rank() < 31 &&
         std::ranges::all_of(
             std::array{"ellipsis_mask", "new_axis_mask", "shrink_axis_mask"},
             [&](const char* mask) { return strided_slice.attrs->get<int64_t>(mask, 0) == 0; });
}

}  // namespace

void sink_transposes(plan::Rewriter& rewriter) {
  const Step& step = *rewriter.step;
  if (std::ranges::none_of(step.inputs, [](const Value& input) { return is_op(*input.step, "Transpose"); }))
    return;
  const bool is_map = step.op->prepare == prepare_map && step.type != "BiasAdd";
  const bool is_reduction = is_one_of(step, {"Sum", "Mean", "Max", "Min"});
  const bool is_strided = is_one_of(step, {"StridedSlice", "StridedSliceGrad"});
  if (!is_map && !is_reduction && !is_strided &&
      !is_one_of(step,
                 {"AddN", "ConcatV2", "Split", "SplitV", "Slice", "Pad", "GatherV2", "ReverseV2", "Tile"}))
    return;
  if ((is_strided && !keeps_its_axes(step)) || (step.type == "Slice" && !step.inputs[1].constant()) ||
      (step.type == "GatherV2" && step.inputs[1].shape.rank() != 1))
    return;

  const size_t first = step.type == "Split" ? 1 : step.type == "StridedSliceGrad" ? 4 : 0;
  const size_t count = is_map || step.type == "AddN" ? step.inputs.size()
                       : step.type == "ConcatV2"     ? step.inputs.size() - 1
                                                     : 1;
  const std::optional<Dims> order =
      prevailing_order(std::span(step.inputs).subspan(first, count),
                       is_map ? step.outputs[0].shape : step.inputs[first].shape, is_map);
  if (!order) return;
  Sinker sinker(rewriter, *order);
  for (size_t input = first; input < first + count; ++input) sinker.move_data(input);
  if (is_reduction) sinker.attrs.set("keep_dims", true);
  if (is_reduction || is_one_of(step, {"ConcatV2", "SplitV", "GatherV2", "ReverseV2"}))
    sinker.move_axes(step.inputs.size() - 1);
  if (step.type == "Split") sinker.move_axes(0);
  if (step.type == "StridedSliceGrad") sinker.move_list(0);
  if (is_strided) sinker.move_strided_box();
  if (is_one_of(step, {"Slice", "Tile"})) sinker.move_list(1);
  if (step.type == "Slice") sinker.move_list(2);
  if (step.type == "Pad") sinker.move_list(1, 2);
  sinker.finish();
}

}  // namespace gradweave
