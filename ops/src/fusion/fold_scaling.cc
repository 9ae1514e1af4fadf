// Steady factors and terms for each output channel, such as a batch norm's at inference, go into the steady
// weights before them and into one bias.
#include "compute/gemm/gemm.h"
#include "fusion/match.h"
#include "fusion/rules.h"

namespace gradweave {
namespace {

using plan::Step;
using plan::Value;

/// The step that alone reads `value`, if it scales or shifts its columns by a steady operand.
Step* affine_reader(const Value& value, int64_t width) {
  Step* reader = sole_reader(value);
  if (!reader || reader->outputs[0].shape.size() != value.shape.size()) return nullptr;
  const bool commutes = reader->type == "Mul" || reader->type == "AddV2";
  if (!commutes &&
      ((reader->type != "Sub" && reader->type != "RealDiv") || !reader->inputs[0].same_data(value)))
    return nullptr;
  const Value& operand = other_input(*reader, value);
  const bool scales = reader->type == "Mul" || reader->type == "RealDiv";
  return operand.is_steady() && (is_per_column(operand, width) || (scales && operand.shape.size() == 1))
             ? reader
             : nullptr;
}

}  // namespace

void fold_scaling(plan::Rewriter& rewriter) {
  Step& step = *rewriter.step;
  if (!is_tunable(step) || !step.inputs[1].is_steady()) return;
  const int64_t width = step.outputs[0].shape[-1];
  std::vector<std::pair<const Step*, Value>> run;
  Value end = step.output();
  constexpr size_t longest_run = 6;
  while (Step* reader = run.size() < longest_run ? affine_reader(end, width) : nullptr) {
    run.emplace_back(reader, other_input(*reader, end));
    end = reader->output();
  }
  if (run.empty() || (run.size() == 1 && run[0].first->type == "AddV2")) return;

  // The weights as a matrix whose columns, or else rows, are the channels.
  const bool by_rows = is_product(step) && transposes(step.type, *step.attrs).transpose_b;
  const Shape stored = step.inputs[1].shape;
  Value weights = by_rows ? step.inputs[1] : step.inputs[1].as({stored.size() / width, width});
  Value bias;
  for (const auto& [reader, given] : run) {
    const Value operand = given.as({given.shape.size()});
    if (reader->type == "Mul" || reader->type == "RealDiv") {
      weights =
          add_op(rewriter, reader->type, {weights, by_rows ? given.as({given.shape.size(), 1}) : operand});
      weights.step->inverse = &builtin_op(reader->type == "Mul" ? "RealDiv" : "Mul");
      if (bias) bias = add_op(rewriter, reader->type, {bias, operand});
    } else if (bias) {
      bias = add_op(rewriter, reader->type, {bias, operand});
    } else {
      bias = reader->type == "Sub" ? add_op(rewriter, "Neg", {operand}) : operand;
    }
  }
  const Value sums = rewriter.add(*step.op, {step.inputs[0], weights.as(stored)}, *step.attrs).output();
  plan::Rewriter::replace(end, bias ? add_op(rewriter, "AddV2", {sums, bias}) : sums);
}

}  // namespace gradweave
