#include "fusion/match.h"
#include "fusion/rules.h"

namespace gradweave {

/// A window's winner has the pooled value, so the gate is open there exactly if that is positive.
void gate_before_unpooling(plan::Rewriter& rewriter) {
  plan::Step& step = *rewriter.step;
  plan::Step* gate = only_reader(step.output(), "ReluGrad");
  const plan::Step* pool = computed_by(step.inputs[1], "MaxPool");
  if (!gate || !pool || gate->inputs[1] != step.inputs[0] || pool->inputs[0] != step.inputs[0]) return;
  const plan::Value gated = rewriter.add(*gate->op, {step.inputs[2], step.inputs[1]}).output();
  plan::Rewriter::replace(
      gate->output(), rewriter.add(*step.op, {step.inputs[0], step.inputs[1], gated}, *step.attrs).output());
}

}  // namespace gradweave
