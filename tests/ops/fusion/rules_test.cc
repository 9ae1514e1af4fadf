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

gw::Output channels_first_convolution(const gw::Output& x, const gw::Output& filter) {
  return gw::transpose(gw::conv2d(gw::transpose(x, {0, 2, 3, 1}), filter), {0, 3, 1, 2});
}

/// As it comes from ONNX: every kind of step that a transpose sinks through lies between two convolutions.
Outputs channels_first(const Outputs& in) {
  const gw::Output first =
      gw::tanh(channels_first_convolution(in[0], in[1]) * gw::reshape(in[2], {-1, 1, 1}));
  const Outputs halves =
      gw::split(first * gw::sigmoid(gw::reduce_mean(first, {2, 3}, {.keep_dims = true})), 2, 1);
  const gw::Output cut =
      gw::strided_slice(gw::pad(halves[0], {{}, {}, {1, 0}, {0, 2}}), {{}, {}, {.begin = 1}, {.end = -2}});
  const gw::Output rows = gw::constant(cut.graph(), gw::Tensor::of<int>({5}, {0, 0, 1, 3, 4}));
  const gw::Output joined = gw::concat({gw::gather(gw::reverse(halves[1], 3), rows, 2), cut}, 1);
  const gw::Output shuffled =
      gw::reshape(gw::transpose(gw::reshape(joined, {-1, 2, 4, 5, 6}), {0, 2, 1, 3, 4}), {-1, 8, 5, 6});
  return {gw::reduce_mean(channels_first_convolution(shuffled + first, in[1]), {2, 3})};
}

/// Its numbers are whole, and so exact in every type.
Outputs quantized_layer(const Outputs& in) {
  const auto through = [&](const gw::Output& x, gw::DType byte) {
    return gw::cast(gw::cast(gw::round(x / 4), byte), in[0].dtype()) * 4;
  };
  const gw::Output x = through(gw::sign(in[0]) * 8, gw::DType::int8);
  const gw::Output y =
      through(gw::max_pool(gw::conv2d(x, through(gw::sign(in[1]) * 4, gw::DType::int8))), gw::DType::uint8);
  return {through(y + through(gw::max_pool(x), gw::DType::int8), gw::DType::uint8)};
}

std::vector<Sample> samples() {
  const std::vector<gw::Shape> block{{2, 9, 7, 20},  {1, 1, 20, 20}, {5, 5, 20, 1},
                                     {3, 3, 20, 20}, {20},           {20}};
  return {{[](const Outputs& in) { return inverted_residual(in, false); }, block},
          {[](const Outputs& in) { return with_gradients(inverted_residual(in, true), in); }, block},
          {transformer_block, {{2, 13, 24}, {24, 24}, {24}}},
          {[](const Outputs& in) { return with_gradients({gw::matmul(in[0], in[1])}, in); },
           {{90, 130}, {130, 10}}},
          {[](const Outputs& in) { return with_gradients(channels_first(in), in); },
           {{2, 8, 5, 6}, {3, 3, 8, 8}, {8}}},
          {quantized_layer, {{1, 6, 6, 4}, {3, 3, 4, 4}}},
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

TEST_CASE("of a channels-first model's transposes, only the input's and the channel shuffle are left") {
  Dice dice(3);
  for (const int64_t batch : {1, 2}) {
    const std::vector inputs{dice.tensor({batch, 8, 5, 6}), dice.tensor({3, 3, 8, 8}), dice.tensor({8})};
    check_tuned(channels_first, inputs);
    gw::Profile profile;
    evaluate(channels_first, inputs, {.uses_variables = true, .profile = &profile});
    CAPTURE(profile.table());
    CHECK(std::ranges::count(profile.entries(), "Transpose", &gw::ProfileEntry::kernel) == 2);
  }
}

TEST_CASE("random walks through transposes, reshapes and the steps between them are right") {
  for (int seed = 0; seed < 300; ++seed) {
    CAPTURE(seed);
    const Model model = [&](const Outputs& in) {
      Dice dice(seed);
      Outputs made = in;
      for (int step = 0; step < 10; ++step) {
        const gw::Output x = dice.one_in(4) ? made[dice.between(0, std::ssize(made) - 1)] : made.back();
        std::vector<int64_t> dims = x.shape().dims(), order(dims.size());
        const auto axis = static_cast<int>(dice.between(0, x.shape().rank() - 1));
        for (int64_t place = 0; place < std::ssize(order); ++place) {
          order[place] = place;
          std::swap(order[place], order[dice.between(0, place)]);
        }
        std::vector<gw::SliceAxis> box(axis + 1);
        box[axis] = {.begin = dims[axis] / 2};
        switch (dice.between(0, 9)) {
          case 0: made.push_back(x * gw::reduce_max(x, axis, {.keep_dims = true})); break;
          case 1: made.push_back(gw::concat({x, gw::tanh(x)}, axis)); break;
          case 2: made.push_back(gw::strided_slice(x, box)); break;
          case 3:
            made.push_back(gw::sin(x) + gw::reshape(gw::reshape(gw::reverse(x, axis), {-1}), x.shape()));
            break;
          case 4: made.push_back(dims.size() > 2 ? gw::reduce_sum(x, axis) : gw::expand_dims(x, axis)); break;
          case 5:
            std::swap(dims[axis], dims[0]);
            made.push_back(gw::reshape(x, dims));
            break;
          default: made.push_back(gw::transpose(x, order));
        }
      }
      return with_gradients({made.back()}, in);
    };
    Dice dice(seed);
    check_tuned(model, {dice.tensor({dice.one_of({1, 2}), 4, dice.one_of({1, 3}), 6})});
  }
}

TEST_CASE("a plan gives the same bits whichever lengths were planned before it") {
  Dice dice(6);
  const gw::Graph g;
  const gw::Output x = gw::placeholder(g, "x", {gw::any, 8});
  gw::Output y = x;
  for (int layer = 0; layer < 2; ++layer) {
    const gw::Output weights = gw::softmax(gw::matmul(y, y, {.transpose_b = true}));
    const gw::Output mixed = gw::matmul(weights, gw::matmul(y, gw::constant(g, dice.tensor({8, 8}))));
    y = gw::tanh(mixed - gw::reduce_mean(mixed, layer, {.keep_dims = true}));
  }
  gw::Session used(g);
  // At 1 and at 8, sizes that otherwise differ are equal.
  for (const int64_t length : {8, 5, 1, 70, 9}) {
    const gw::Feeds feeds{{x, dice.tensor({length, 8})}};
    CHECK(used.run(feeds, y).to_vector<float>() == gw::Session(g).run(feeds, y).to_vector<float>());
  }
}
