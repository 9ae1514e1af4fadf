#include "fusion/epilogue.h"

#include "core/fail.h"
#include "fusion/match.h"
#include "fusion/parts.h"

namespace gradweave {

using plan::Step;
using plan::Value;

EpilogueMatch::EpilogueMatch(const Value& sums, bool reads_parts) : result(sums) {
  while (slots.clamp == Clamp::none) {
    Step* reader = sole_reader(result);
    if (!reader || reader->outputs[0].shape.size() != sums.shape.size()) return;
    if (reader->type == "Relu" || reader->type == "Relu6") {
      slots.clamp = reader->type == "Relu" ? Clamp::relu : Clamp::relu6;
    } else if (reader->type != "AddV2" || !take_term(*reader, reads_parts)) {
      return;
    }
    result = reader->output().as(sums.shape);
  }
}

bool EpilogueMatch::take_term(const Step& add, bool reads_parts) {
  Value term = other_input(add, result);
  const int64_t width = result.shape[-1];
  const int slot = 2 + static_cast<int>(terms_.size());
  const std::optional<Part> part = reads_parts ? Part::of(term) : std::nullopt;
  if (slots.bias < 0 && !part && is_per_column(term, width)) {
    slots.bias = slot;
  } else if (slots.addend < 0 && term.shape.size() == result.shape.size()) {
    slots.addend = slot;
    slots.addend_stride = width;
    if (part && (part->rows == 1 || part->width == width)) {
      term = part->whole;
      slots.addend_offset = part->offset;
      if (part->rows > 1) slots.addend_stride = part->stride;
    }
  } else {
    return false;
  }
  terms_.push_back(term);
  return true;
}

Step& EpilogueMatch::add_step(plan::Rewriter& rewriter, const std::string& name, const Value& x,
                              const Value& weights, std::vector<TensorInfo> outputs, Kernel kernel) const {
  std::vector<Value> inputs{x, weights};
  inputs.insert(inputs.end(), terms_.begin(), terms_.end());

  const std::string_view activation = slots.clamp == Clamp::relu    ? "+Relu"
                                      : slots.clamp == Clamp::relu6 ? "+Relu6"
                                                                    : "";
  Step& step = rewriter.add(fmt::format("{}{}{}{}", name, slots.bias < 0 ? "" : "+Bias",
                                        slots.addend < 0 ? "" : "+Add", activation),
                            std::move(inputs), std::move(outputs), std::move(kernel));
  if (slots.addend >= 0) step.in_place = {{0, slots.addend}};
  return step;
}

}  // namespace gradweave
