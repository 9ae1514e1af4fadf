#include "ops/rules.h"

#include "compute/compare.h"

namespace {

using Outputs = std::vector<gw::Output>;

struct Sample {
  Model model;
  std::vector<gw::Shape> shapes;
};

/// Flat at both kinks, so that rounding cannot flip a gradient.
gw::Output smooth_relu6(const gw::Output& x) {
  const gw::Output y = gw::relu6(x);
  return gw::square(y * (6 - y)) / 81;
}

Outputs inverted_residual(const Outputs& in, bool trains) {
  const auto normalised = [&](const gw::Output& x) {
    return trains ? gw::batch_norm(x, in[4] + 2, in[5]).output
                  : gw::batch_norm_with(x, in[4] + 2, in[5], 0.1 * in[4], gw::square(in[5]) + 1);
  };
  gw::Output y = smooth_relu6(normalised(gw::conv2d(in[0], in[1])));
  y = gw::silu(normalised(gw::depthwise_conv2d(y, in[2])));
  y = y * gw::sigmoid(gw::reduce_mean(y, {1, 2}, {.keep_dims = true}));
  return {normalised(gw::conv2d(y, in[3])) + in[0]};
}

Outputs transformer_block(const Outputs& in) {
  const gw::Output normal = gw::layer_norm(in[0], in[2] + 2, in[2]);
  const auto heads = [&](const gw::Output& x) {
    return gw::transpose(gw::reshape(x, {2, 13, 3, 8}), {0, 2, 1, 3});
  };
  const gw::Output projected = gw::bias_add(gw::matmul(normal, gw::transpose(in[1], {1, 0})), in[2]) / 4;
  const gw::Output mixed =
      gw::attention(heads(projected), heads(normal), heads(gw::gelu(projected)), {.causal = true});
  return with_gradients(
      {in[0] + gw::matmul(gw::reshape(gw::transpose(mixed, {0, 2, 1, 3}), {2, 13, 24}), in[1])}, in);
}

Outputs recurrence(const Outputs& in) {
  gw::Output state = gw::zeros_like(gw::split(gw::unstack(in[0], 1)[0], 2, 1)[0]);
  Outputs states;
  for (const gw::Output& step : gw::unstack(in[0], 1)) {
    const Outputs gates = gw::split(step + gw::matmul(state, in[1]), 2, 1);
    states.push_back(state = gw::sigmoid(gates[0]) * state + 0.2 * gw::tanh(gates[1]));
  }
  return with_gradients({gw::stack(states, 1)}, in);
}

Outputs sliced_steps(const Outputs& in) {
  gw::Output state = gw::reduce_mean(in[0], 1);
  for (int64_t step = 0; step < 12; ++step) {
    const gw::Output x = step % 2 == 0 ? gw::strided_slice(in[0], {{}, {.at = step}})
                                       : gw::reduce_sum(gw::slice(in[0], {0, step - 1, 0}, {3, 2, 5}), 1);
    state = gw::tanh(state * in[1] + x);
  }
  return with_gradients({state}, in);
}

Outputs pooled_layer(const Outputs& in) {
  return with_gradients({gw::max_pool(gw::relu(gw::bias_add(
                            gw::conv2d(gw::reduce_sum(gw::expand_dims(in[0], 0), 0), in[1]), in[2])))},
                        in);
}

std::vector<Sample> samples() {
  const std::vector<gw::Shape> block{{2, 9, 7, 20},  {1, 1, 20, 20}, {5, 5, 20, 1},
                                     {3, 3, 20, 20}, {20},           {20}};
  return {{[](const Outputs& in) { return inverted_residual(in, false); }, block},
          {[](const Outputs& in) { return with_gradients(inverted_residual(in, true), in); }, block},
          {transformer_block, {{2, 13, 24}, {24, 24}, {24}}},
          {[](const Outputs& in) { return with_gradients({gw::matmul(in[0], in[1])}, in); },
           {{90, 130}, {130, 10}}},
          {sliced_steps, {{3, 12, 5}, {3, 5}}},
          {recurrence, {{3, 8, 32}, {16, 32}}},
          {pooled_layer, {{2, 6, 6, 3}, {3, 3, 3, 5}, {5}}}};
}

std::vector<gw::Tensor> inputs_for(const Sample& sample) {
  Dice dice(1);
  std::vector<gw::Tensor> inputs;
  for (const gw::Shape& shape : sample.shapes) inputs.push_back(dice.tensor(shape));
  return inputs;
}

}  // namespace

TEST_CASE("each rule is right alone, and the others are right without it") {
  for (const std::string_view rule : gw::rule_names()) {
    for (const bool alone : {true, false}) {
      const gw::RuleFilter filter([&](std::string_view name) { return (name == rule) == alone; });
      for (int index = 0; const Sample& sample : samples()) {
        CAPTURE(rule, alone, index++);
        check_tuned(sample.model, inputs_for(sample));
      }
    }
  }
}

TEST_CASE("all rules are right together, and each changes some sample's plan") {
  const auto plans = [](std::string_view left_out) {
    const gw::RuleFilter filter([&](std::string_view name) { return name != left_out; });
    std::string kernels;
    for (const Sample& sample : samples()) {
      if (left_out.empty()) check_tuned(sample.model, inputs_for(sample));
      for (const bool trains : {false, true})
        kernels += kernels_of(sample.model, inputs_for(sample), {.uses_variables = true, .trains = trains});
    }
    return kernels;
  };
  const std::string all = plans("");
  for (const std::string_view rule : gw::rule_names()) {
    CAPTURE(rule);
    // That one needs an optimizer, and is tested with them.
    if (rule != "update_rows_only") CHECK((plans(rule) != all));
  }
}

TEST_CASE("at inference a batch norm leaves no pass of its own") {
  Dice dice(2);
  const gw::Shape images{1, 12, 12, 16};

  const Model model = [](const Outputs& in) {
    return Outputs{gw::relu6(
        gw::batch_norm_with(gw::conv2d(in[0], in[1]), in[2], in[2], in[2], gw::exp(in[2])) + in[0])};
  };
  for (const int64_t size : {1, 2, 3}) {
    const std::vector inputs{dice.tensor(images), dice.tensor({size, size, 16, 16}), dice.tensor({16})};
    check_tuned(model, inputs);
    CHECK_THAT(kernels_of(model, inputs, {.uses_variables = true}), says("+Bias+Add+Relu6") && !says("Mul"));
  }
}
