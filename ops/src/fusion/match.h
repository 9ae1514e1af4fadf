// What the rules ask about steps.
#pragma once

#include <algorithm>

#include "compute/prepacking.h"
#include "core/program.h"
#include "ops/identity.h"

namespace gradweave {

/// Whether the step is still an op, and one that the rules know.
inline bool is_builtin(const plan::Step& step) { return step.op && is_builtin(*step.op); }
inline bool is_op(const plan::Step& step, std::string_view type) {
  return step.type == type && is_builtin(step);
}

/// The step that computes the value under this very shape, if that is an op of this type; else null.
inline plan::Step* computed_by(const plan::Value& value, std::string_view type) {
  return is_op(*value.step, type) && value.step->outputs[value.output].shape == value.shape ? value.step
                                                                                            : nullptr;
}

/// The step that alone reads the value, under this very shape, if it is an op of this type; else null.
inline plan::Step* only_reader(const plan::Value& value, std::string_view type) {
  if (!value.has_one_use()) return nullptr;
  plan::Step* reader = plan::Program::readers(value)[0];
  return is_op(*reader, type) && std::ranges::count(reader->inputs, value) > 0 ? reader : nullptr;
}

/// Whether the tuned kernels serve the step: it is in float32, and has work to do.
inline bool is_tunable(const plan::Step& step) {
  return step.outputs[0].dtype == DType::float32 && step.outputs[0].shape.size() > 0 &&
         std::ranges::all_of(step.inputs, [](const plan::Value& input) { return input.shape.size() > 0; });
}

inline plan::Value prepacked(plan::Rewriter& rewriter, const plan::Value& weights, Prepacking form) {
  return rewriter.derive(std::move(form.name), form.variant, weights, std::move(form.output),
                         std::move(form.kernel));
}

}  // namespace gradweave
