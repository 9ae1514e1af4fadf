// Finds the gradients of one convolution's input, filter and bias, and the ReLU and pool that they come
// through.
#include "compute/conv/backward.h"
#include "fusion/match.h"
#include "fusion/rules.h"

namespace gradweave {
namespace {

using plan::Step;
using plan::Value;

Convolution convolution_of(const Step& step) {
  return Convolution({step.type, *step.attrs, step.input_infos(), step.outputs});
}

bool is_bias_gradient(const Step& step, const Value& dy) {
  if (step.type != "Sum" && step.type != "BiasAddGrad") return false;
  if (step.inputs[0] != dy || step.outputs[0].shape.size() != dy.shape[3]) return false;
  if (step.type == "BiasAddGrad") return true;
  const Dims axes = step.inputs[1].constant().to_vector<int64_t>();
  return dy.shape[3] == 1 || std::ranges::none_of(axes, [](int64_t axis) { return axis == 3 || axis == -1; });
}

/// The steps that one kernel can replace.
struct Group {
  explicit Group(Step& first) {
    const Value& dy = first.inputs[2];
    const Convolution shape = convolution_of(first);
    (shape.unknown == Unknown::input ? dx : dfilter) = &first;
    for (Step* reader : plan::Program::readers(dy)) {
      if (!is_builtin(*reader)) continue;
      Step** member = reader->type.ends_with("BackpropInput")    ? &dx
                      : reader->type.ends_with("BackpropFilter") ? &dfilter
                                                                 : &dbias;
      if (*member) continue;
      if (member == &dbias ? is_bias_gradient(*reader, dy)
                           : reader->inputs[2] == dy && convolution_of(*reader).has_shapes_of(shape)) {
        *member = reader;
        if (!is_free_of_cycles()) *member = nullptr;
      }
    }
  }

  /// In gradients of gradients, one member's operand can follow from another member.
  bool is_free_of_cycles() const {
    const int latest =
        std::max(dx ? dx->inputs[1].step->position : -1, dfilter ? dfilter->inputs[0].step->position : -1);
    return std::ranges::all_of(std::array{dx, dfilter, dbias},
                               [&](const Step* member) { return !member || member->position > latest; });
  }
  int size() const { return (dx != nullptr) + (dfilter != nullptr) + (dbias != nullptr); }

  Step* dx = nullptr;
  Step* dfilter = nullptr;
  Step* dbias = nullptr;
};

}  // namespace

void fuse_convolution_gradients(plan::Rewriter& rewriter) {
  if (!is_tunable(*rewriter.step)) return;
  const Group group(*rewriter.step);
  const auto method = choose_method(convolution_of(*rewriter.step), real_format(rewriter.precision), false);
  if (!method) return;

  BackwardSlots slots;
  std::vector<Value> inputs{rewriter.step->inputs[2]};
  const auto take = [&](Value input) {
    inputs.push_back(std::move(input));
    return static_cast<int>(inputs.size()) - 1;
  };
  const auto is_only_for = [&](int readers, std::string_view type) {
    const Step& source = *inputs[0].step;
    return source.type == type && source.use_counts[0] == readers &&
           source.outputs[0].shape == inputs[0].shape &&
           (type == "ReluGrad" ? is_builtin(source) && source.inputs[0].shape == source.inputs[1].shape
                               : !source.op);
  };
  if (is_only_for(group.size(), "Unpool2x2")) {
    slots.winners = take(inputs[0].step->inputs[1]);
    inputs[0] = Value(inputs[0].step->inputs[0]);
  }
  if (is_only_for(slots.winners < 0 ? group.size() : 1, "ReluGrad")) {
    slots.gate = take(inputs[0].step->inputs[1]);
    inputs[0] = Value(inputs[0].step->inputs[0]);
  }
  if (group.dx) slots.filter = take(prepacked(rewriter, group.dx->inputs[1], method->prepare_filter(false)));
  if (group.dfilter) slots.x = take(group.dfilter->inputs[0]);

  std::vector<Step*> members;
  Infos outputs;
  for (const auto& [member, slot] :
       {std::pair{group.dx, &slots.dx}, {group.dfilter, &slots.dfilter}, {group.dbias, &slots.dbias}}) {
    if (!member) continue;
    *slot = static_cast<int>(members.size());
    members.push_back(member);
    outputs.push_back(member->outputs[0]);
  }
  Step& fused = rewriter.add(method->name() + "Gradients", inputs, outputs,
                             backward_kernel(method, slots, inputs[0].shape));
  for (int index = 0; index < std::ssize(members); ++index)
    plan::Rewriter::replace(members[index]->output(), fused.output(index));
}

}  // namespace gradweave
