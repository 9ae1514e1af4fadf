// A product with its bias and ReLU as one step.
#include "compute/gemm/gemm.h"
#include "fusion/epilogue.h"
#include "fusion/match.h"
#include "fusion/rules.h"

namespace gradweave {

void fuse_gemm(plan::Rewriter& rewriter) {
  if (!is_tunable(*rewriter.step)) return;
  plan::Step& step = *rewriter.step;
  const Infos infos = step.input_infos();
  const GemmShape shape({step.type, *step.attrs, infos, step.outputs});
  const EpilogueMatch epilogue(step.output());
  const bool is_packed = can_pack_weights(shape) && rewriter.is_steady(step.inputs[1]) &&
                         infos[1].shape.size() == shape.depth * shape.columns;
  const plan::Value weights =
      is_packed ? prepacked(rewriter, step.inputs[1], pack_weights(shape)) : step.inputs[1];
  const bool is_variable = step.inputs[1].step->kind == plan::StepKind::variable;
  const Weights kind = is_packed ? Weights::packed : is_variable ? Weights::trained : Weights::other;
  plan::Step& fused =
      rewriter.add(epilogue.name("Product"), epilogue.inputs(step.inputs[0], weights),
                   {{DType::float32, epilogue.result.shape}}, tuned_gemm(shape, kind, epilogue.relu));
  plan::Rewriter::replace(epilogue.result, fused.output());
}

}  // namespace gradweave
