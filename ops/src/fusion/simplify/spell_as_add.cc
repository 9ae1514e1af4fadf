#include "fusion/match.h"

#include "fusion/rules.h"

namespace gradweave {

/// So that the other rules need know only one spelling.
void spell_as_add(plan::Rewriter& rewriter) {
  plan::Step& step = *rewriter.step;
  constexpr size_t most_terms = 8;
  if (step.inputs.size() > most_terms) return;
  plan::Value sum = step.inputs[0];
  for (const plan::Value& term : std::span(step.inputs).subspan(1)) {
    sum = add_op(rewriter, "AddV2", {sum, term});
  }
  plan::Rewriter::replace(step.output(), sum);
}

}  // namespace gradweave
