// A convolution with its epilogue and a 2x2 max pool as one step.
#include <optional>

#include "compute/conv/forward.h"
#include "compute/pooling.h"
#include "fusion/conv/pool2x2.h"
#include "fusion/epilogue.h"
#include "fusion/match.h"
#include "fusion/rules.h"

namespace gradweave {

void fuse_convolution(plan::Rewriter& rewriter) {
  if (!is_tunable(*rewriter.step)) return;
  plan::Step& step = *rewriter.step;
  const Infos infos = step.input_infos();
  const Convolution shape({step.type, *step.attrs, infos, step.outputs});
  const auto method = choose_method(shape, real_format(rewriter.precision), step.inputs[1].is_steady());
  if (!method) return;
  const EpilogueMatch epilogue(step.output(), false);
  const std::optional<Pool2x2> pooling = Pool2x2::find(epilogue.result);

  const plan::Value result = pooling ? pooling->pool->output() : epilogue.result;
  Infos outputs{{DType::float32, result.shape}};
  if (pooling && !pooling->gradients.empty()) outputs.push_back({DType::uint8, result.shape});
  const Kernel forward =
      forward_kernel(method, epilogue.slots,
                     pooling ? std::optional(pool2x2_shape(shape.output, result.shape)) : std::nullopt);
  plan::Step& fused =
      epilogue.add_step(rewriter, method->name(), step.inputs[0],
                        prepacked(rewriter, step.inputs[1], method->prepare_filter(true)), outputs, forward);
  if (pooling) {
    fused.type += "+MaxPool";
    fused.in_place.clear();
  }
  if (outputs.size() > 1) pooling->replace_gradients(rewriter, fused.output(1));
  plan::Rewriter::replace(result, fused.output());
}

}  // namespace gradweave
