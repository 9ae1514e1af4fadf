// Spells batch normalisation as element-wise steps round its statistics. They can then be folded into
// weights, or join the activation and the residual sum.
#include "compute/batch_norm.h"
#include "fusion/match.h"
#include "fusion/rules.h"

namespace gradweave {

using plan::Value;

void split_batch_norm(plan::Rewriter& rewriter) {
  plan::Step& step = *rewriter.step;
  const std::vector<Value> in = step.inputs;
  const auto op = [&](std::string_view type, std::vector<Value> inputs) {
    return add_op(rewriter, type, std::move(inputs));
  };
  // What stands for the outputs 1 to 4.
  std::array<Value, 4> vectors{in[3], in[4], in[3], in[4]};
  Value factor;
  if (step.attrs->get("is_training", true)) {
    const Infos infos = step.input_infos();
    plan::Step& statistics =
        rewriter.add("BatchNormStatistics", in, Infos(5, step.outputs[1]),
                     batch_norm_statistics({step.type, *step.attrs, infos, step.outputs}));

    for (int output = 0; output < 4; ++output) vectors[output] = statistics.output(output);
    factor = statistics.output(4);
  } else {
    const Value epsilon = add_number(rewriter, step.attrs->get("epsilon", 1e-4), in[0].dtype());
    factor = op("Mul", {in[1], op("Rsqrt", {op("AddV2", {in[4], epsilon})})});
  }
  for (int output = 0; output < 4; ++output)
    plan::Program::redirect(step.output(output + 1), vectors[output]);
  plan::Program::redirect(step.output(5), rewriter.constant(Tensor(in[0].dtype(), {0})));
  plan::Rewriter::replace(step.output(),
                          op("AddV2", {op("Mul", {op("Sub", {in[0], vectors[2]}), factor}), in[2]}));
}

void split_batch_norm_gradient(plan::Rewriter& rewriter) {
  plan::Step& step = *rewriter.step;
  const std::vector<Value> in = step.inputs;
  const auto op = [&](std::string_view type, std::vector<Value> inputs) {
    return add_op(rewriter, type, std::move(inputs));
  };
  const Value axes = add_integers(rewriter, {0, 1, 2});
  // Each of the two passes subtracts the mean for itself, which is cheaper than keeping the difference.
  const auto centred = [&] { return op("Sub", {in[1], in[3]}); };
  const Value sums = op("Sum", {in[0], axes});
  const Value products = op("Sum", {op("Mul", {in[0], centred()}), axes});
  const Infos infos = step.input_infos();
  plan::Step& factors =
      rewriter.add("BatchNormGradientFactors", {sums, products, in[2], in[4]}, Infos(4, step.outputs[1]),
                   batch_norm_gradient_factors({step.type, *step.attrs, infos, step.outputs}));

  Value dx = op("Mul", {in[0], factors.output(1)});
  if (step.attrs->get("is_training", true))
    dx = op("AddV2", {dx, op("AddV2", {op("Mul", {centred(), factors.output(2)}), factors.output(3)})});

  const Value empty = rewriter.constant(Tensor(in[0].dtype(), {0}));
  const std::array others{factors.output(0), sums, empty, empty};
  for (int output = 0; output < 4; ++output) plan::Program::redirect(step.output(output + 1), others[output]);
  plan::Rewriter::replace(step.output(), dx);
}

}  // namespace gradweave
