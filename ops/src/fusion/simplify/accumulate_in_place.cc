// A sum of many terms, such as the gradient of a tensor that is used at many steps, takes in each term as
// soon as it exists. A term that is a slice among zeros touches only that slice.
#include "compute/accumulation.h"
#include "compute/box.h"
#include "fusion/match.h"
#include "fusion/rules.h"

namespace gradweave {

using plan::Step;
using plan::Value;

void accumulate_in_place(plan::Rewriter& rewriter) {
  Step& step = *rewriter.step;
  const TensorInfo& total = step.outputs[0];
  // Fewer terms are better added in a chain, and look-ups' gradients are left for `update_rows_only`.
  constexpr size_t least_terms = 9;
  if (step.inputs.size() < least_terms || !is_floating(total.dtype) || total.shape.size() == 0 ||
      std::ranges::all_of(step.inputs,
                          [](const Value& term) { return is_op(*term.step, "UnsortedSegmentSum"); }))
    return;
  std::vector<Value> terms = step.inputs;
  std::ranges::stable_sort(terms, {}, [](const Value& term) { return term.step->position; });

  Value sum = terms[0];
  for (const Value& term : std::span(terms).subspan(1)) {
    const Step& source = *term.step;
    const bool is_slice = is_op(source, "Pad") || is_op(source, "StridedSliceGrad");
    const StridedView view =
        is_slice ? placed_view({source.type, *source.attrs, source.input_infos(), source.outputs})
                 : StridedView::whole(total.dtype, total.shape.size());
    const Value addend = !is_slice ? term : source.type == "Pad" ? source.inputs[0] : source.inputs.back();
    Step& added = rewriter.add("Accumulate", {sum, addend}, {total}, accumulation_kernel(total, view));
    added.in_place = {{0, 0}};
    sum = added.output();
  }
  plan::Rewriter::replace(step.output(), sum);
}

}  // namespace gradweave
