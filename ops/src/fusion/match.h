// What the rules ask about steps.
#pragma once

#include <gradweave/ops/table.h>

#include <algorithm>

#include "compute/prepacking.h"
#include "core/program.h"
#include "ops/identity.h"

namespace gradweave {

/// Whether the step is still an op, and one that the rules know.
inline bool is_builtin(const plan::Step& step) {
  if (step.op && !step.is_known_to_rules) step.is_known_to_rules = is_builtin(*step.op);
  return step.op && step.is_known_to_rules == true;
}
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

/// The built-in op that alone reads the value, under whatever shape; else null.
inline plan::Step* sole_reader(const plan::Value& value) {
  plan::Step* reader = value.has_one_use() ? plan::Program::readers(value)[0] : nullptr;
  return reader && is_builtin(*reader) ? reader : nullptr;
}

/// Of a step with two inputs.
inline const plan::Value& other_input(const plan::Step& step, const plan::Value& known) {
  return step.inputs[step.inputs[0].same_data(known) ? 1 : 0];
}

inline bool is_product(const plan::Step& step) {
  return is_op(step, "MatMul") || is_op(step, "BatchMatMul") || is_op(step, "BatchMatMulV2");
}

/// Without negative axes.
inline std::vector<int64_t> order_of(const plan::Step& transpose) {
  std::vector<int64_t> order = transpose.inputs[1].constant().to_vector<int64_t>();
  for (int64_t& axis : order) axis += axis < 0 ? std::ssize(order) : 0;
  return order;
}

/// Whether broadcasting gives each of `width` columns one element of the value.
inline bool is_per_column(const plan::Value& value, int64_t width) {
  return value.shape.rank() > 0 && value.shape[-1] == width && value.shape.size() == width;
}

inline plan::Value add_op(plan::Rewriter& rewriter, std::string_view type, std::vector<plan::Value> inputs,
                          Attrs attrs = {}) {
  return rewriter.add(builtin_op(type), std::move(inputs), std::move(attrs)).output();
}

inline plan::Value add_integers(plan::Rewriter& rewriter, const std::vector<int64_t>& entries) {
  return rewriter.constant(Tensor::of({std::ssize(entries)}, entries));
}

inline plan::Value add_number(plan::Rewriter& rewriter, double value, DType dtype) {
  return rewriter.constant(Tensor::scalar(value).cast(dtype));
}

/// Whether the tuned kernels serve the step: it is in float32, and has work to do.
inline bool is_tunable(const plan::Step& step) {
  return step.outputs[0].dtype == DType::float32 && step.outputs[0].shape.size() > 0 &&
         std::ranges::all_of(step.inputs, [](const plan::Value& input) { return input.shape.size() > 0; });
}

inline plan::Value prepacked(plan::Rewriter& rewriter, const plan::Value& weights, Prepacking form) {
  if (form.name.empty()) return weights;
  plan::Value packed = rewriter.derive(std::move(form.name), form.variant, weights, std::move(form.output),
                                       std::move(form.kernel));
  packed.step->only_packs = form.only_packs;
  return packed;
}

}  // namespace gradweave
