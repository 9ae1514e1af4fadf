// A product with its epilogue as one step.
#include "compute/gemm/gemm.h"
#include "fusion/epilogue.h"
#include "fusion/match.h"
#include "fusion/rules.h"

namespace gradweave {

namespace {

/// An L2Loss of the value that serves only to check that it is finite, as an optimizer's guard does.
plan::Step* finiteness_check(const plan::Value& value) {
  const auto is_only_checked = [](plan::Step* reader) {
    return is_op(*reader, "CheckNumerics") &&
           std::ranges::all_of(plan::Program::readers(reader->output()),
                               [](const plan::Step* next) { return next->kind == plan::StepKind::target; });
  };
  for (plan::Step* reader : plan::Program::readers(value)) {
    if (is_op(*reader, "L2Loss") &&
        std::ranges::all_of(plan::Program::readers(reader->output()), is_only_checked))
      return reader;
  }
  return nullptr;
}

}  // namespace

void fuse_gemm(plan::Rewriter& rewriter) {
  if (!is_tunable(*rewriter.step)) return;
  plan::Step& step = *rewriter.step;
  const Infos infos = step.input_infos();
  const GemmShape shape({step.type, *step.attrs, infos, step.outputs});
  const EpilogueMatch epilogue(step.output(), true);
  const plan::Value& b = step.inputs[1];
  // Packing once costs a pass through memory, which several products or many rows repay.
  constexpr int many_uses = 12;
  constexpr int64_t many_rows = 1024;
  const bool is_packed =
      can_pack_weights(shape) && b.shape.size() == shape.depth * shape.columns &&
      (b.is_steady() || (b.step->kind == plan::StepKind::variable && std::ssize(b.step->uses) >= many_uses) ||
       (shape.rows >= many_rows && shape.rows >= 2 * shape.depth && !shape.transpose_a));
  // A few rows do not repay the rounding of b in each run.
  const RealFormat& wanted = real_format(rewriter.precision);
  const RealFormat& format = is_packed || shape.rows > 12 ? wanted : real_format();
  const plan::Value weights = is_packed ? prepacked(rewriter, b, pack_weights(shape, format)) : b;
  const bool is_variable = b.step->kind == plan::StepKind::variable;
  const Weights kind = is_packed ? Weights::packed : is_variable ? Weights::trained : Weights::other;
  Infos outputs{{DType::float32, epilogue.result.shape}};
  plan::Step* check = finiteness_check(epilogue.result);
  if (check) outputs.push_back(check->outputs[0]);
  plan::Step& fused = epilogue.add_step(rewriter, named("Product", format), step.inputs[0], weights, outputs,
                                        tuned_gemm(shape, format, kind, epilogue.slots));
  if (check) plan::Rewriter::replace(check->output(), fused.output(1));
  plan::Rewriter::replace(epilogue.result, fused.output());
}

}  // namespace gradweave
