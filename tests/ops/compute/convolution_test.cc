#include <cmath>

#include "compare.h"

namespace {

struct Layer {
  gw::ConvOptions options;
  /// 0: none, 1: BiasAdd, 2: Add.
  int64_t bias = 1;
  bool relu = true;
  std::optional<gw::PoolOptions> pool = gw::PoolOptions{};

  gw::Output sums(const std::vector<gw::Output>& in) const {
    const gw::Output y = gw::conv2d(in[0], in[1], options);
    return bias == 0 ? y : bias == 1 ? gw::bias_add(y, in[2]) : in[2] + y;
  }
  gw::Output pooled(const gw::Output& y) const { return pool ? gw::max_pool(y, *pool) : y; }
  gw::Output result(const std::vector<gw::Output>& in) const {
    return pooled(relu ? gw::relu(sums(in)) : sums(in));
  }

  /// 1 for the results that lie away from ReLU's kink and whose window has a clear winner, else 0. A winner
  /// is clear if it still wins, by the full amount, when a little noise is added or taken away.
  gw::Output is_safe(const std::vector<gw::Output>& in) const {
    const gw::Output y = sums(in);
    const gw::Output noise = gw::random_uniform(y.graph(), y.shape(), {-0.05, 0.05, y.dtype()});
    const gw::Output bend = pooled(y + noise) + pooled(y - noise) - 2 * pooled(y);
    return gw::cast(gw::logical_and(gw::less(gw::abs(bend), 1e-9), gw::greater(gw::abs(pooled(y)), 1e-3)),
                    gw::DType::float32);
  }
};

/// Checks the result, and the gradients of a random weighting of its safe elements.
std::string check_layer(const Layer& layer, std::vector<gw::Tensor> inputs, Dice& dice, int64_t wanted = 7) {
  gw::Tensor weights = evaluate([&](const auto& in) { return std::vector{layer.is_safe(in)}; }, inputs,
                                {.dtype = gw::DType::float64})[0];
  for (float& weight : weights.values<float>()) weight *= static_cast<float>(dice.between(-9, 9));
  inputs.push_back(weights);
  return check_tuned(
      [&](const std::vector<gw::Output>& in) {
        std::vector<gw::Output> sources;
        for (int input = 0; input < (layer.bias == 0 ? 2 : 3); ++input) {
          if (wanted >> input & 1) sources.push_back(in[input]);
        }
        const gw::Output y = layer.result(in);
        std::vector<gw::Output> results = gw::gradients(y * in[3], sources);
        results.push_back(y);
        return results;
      },
      inputs);
}

}  // namespace

TEST_CASE("random convolution layers agree with the general kernels and with float64") {
  std::string kernels;
  for (uint64_t seed = 0; seed < 120; ++seed) {
    Dice dice(seed);
    const bool suits_winograd = seed % 2 == 0;
    const int64_t height = suits_winograd ? dice.one_of({3, 5}) : dice.between(1, 8);
    const int64_t width = suits_winograd || dice.one_in(2) ? height : dice.between(1, 8);
    const auto depth = [&] {
      return suits_winograd ? dice.one_of({16, 19, 24, 33, 40}) : dice.one_of({1, 2, 3, 8, 13, 32, 70});
    };
    Layer layer{.bias = dice.between(0, 2), .relu = !dice.one_in(3), .pool = {}};
    if (!suits_winograd) {
      (dice.one_in(4) ? layer.options.dilations : layer.options.strides) =
          gw::Size2D{dice.between(1, 2), dice.between(1, 4)};
    }
    const auto padding = [&] { return dice.one_in(2) ? gw::Padding::same : gw::Padding::valid; };
    layer.options.padding = padding();
    if (dice.one_in(2)) layer.pool = gw::PoolOptions{dice.one_in(4) ? 3 : 2, 2, padding()};

    const auto side = [&](int64_t size, int64_t stride, int64_t dilation) {
      return (size - 1) * dilation + 2 * stride + dice.between(1, 12);
    };
    const gw::Shape images{dice.between(1, 4),
                           side(height, layer.options.strides.height, layer.options.dilations.height),
                           side(width, layer.options.strides.width, layer.options.dilations.width), depth()};
    const gw::Shape filter{height, width, images[3], depth()};
    CAPTURE(seed, images, filter);
    const std::vector inputs{dice.tensor(images), dice.tensor(filter), dice.tensor({filter[3]})};
    kernels += check_layer(layer, inputs, dice, dice.one_in(2) ? 7 : dice.between(0, 7));
  }
  for (const char* kernel : {"WinogradConv+Bias+Relu+MaxPool", "DirectConv+Bias+Relu+MaxPool",
                             "WinogradConvGradients", "DirectConvGradients", "Unpool2x2"}) {
    CHECK_THAT(kernels, says(kernel));
  }
}

TEST_CASE("large images go in bands, and large batches in chunks") {
  Dice dice(1);
  for (const gw::Shape& images :
       {gw::Shape{1, 61, 50, 16}, gw::Shape{2, 70, 66, 2}, gw::Shape{150, 12, 10, 16}}) {
    CAPTURE(images);
    check_layer({}, {dice.tensor(images), dice.tensor({3, 3, images[3], 24}), dice.tensor({24})}, dice);
  }
}

TEST_CASE("a layer's three gradients are one kernel, whether its bias is BiasAdd or Add") {
  Dice dice(2);
  for (const int64_t bias : {1, 2}) {
    const std::string kernels = check_layer(
        {.bias = bias}, {dice.tensor({4, 12, 12, 32}), dice.tensor({5, 5, 32, 32}), dice.tensor({32})}, dice);
    CHECK_THAT(kernels, says("WinogradConv+Bias+Relu+MaxPool") && says("WinogradConvGradients"));
    CHECK_THAT(kernels, !says("ReluGrad") && !says("Unpool2x2") && !says("BiasAddGrad") && !says("Sum"));
  }
}

TEST_CASE("gradients of gradients of a shared filter survive fusion") {
  Dice dice(3);
  check_tuned(
      [](const std::vector<gw::Output>& in) {
        const gw::Output y = gw::conv2d(gw::tanh(0.1 * gw::conv2d(in[0], in[1])), in[1]);
        const std::vector<gw::Output> first = gw::gradients(gw::square(y), in);
        return gw::gradients(gw::reduce_sum(gw::square(first[0])) + gw::reduce_sum(gw::square(first[1])), in);
      },
      {dice.tensor({2, 8, 8, 16}), dice.tensor({3, 3, 16, 16})});
}

TEST_CASE("a NaN anywhere in a convolution's operands reaches the loss") {
  Dice dice(4);
  for (int trial = 0; trial < 60; ++trial) {
    const int64_t channels = trial % 2 == 0 ? 1 : 32;
    std::vector inputs{dice.tensor({2, 8, 8, channels}, 0.8), dice.tensor({3, 3, channels, 20}),
                       dice.tensor({20})};
    gw::Tensor& spoiled = inputs[trial % 3];
    spoiled.values<float>()[dice.between(0, spoiled.size() - 1)] = NAN;
    const auto loss =
        evaluate([](const auto& in) { return std::vector{gw::reduce_mean(Layer().result(in))}; }, inputs, {});
    REQUIRE(std::isnan(loss[0].item<float>()));
  }
}

TEST_CASE("a filter's gradient over millions of equal pixels does not drift") {
  gw::Tensor images(gw::DType::float32, {256, 96, 96, 1});
  std::ranges::fill(images.values<float>(), 1.0F);
  const auto gradient = [](const std::vector<gw::Output>& in) {
    return gw::gradients(gw::reduce_mean(gw::conv2d(in[0], in[1], {.padding = gw::Padding::valid})), {in[1]});
  };
  const gw::Tensor found = evaluate(gradient, {images, gw::Tensor(gw::DType::float32, {3, 3, 1, 4})}, {})[0];
  for (const float value : found.values<float>()) CHECK(value == Approx(0.25).epsilon(1e-4));
}

TEST_CASE("the gradients of a bias and a depthwise filter over one large image do not drift") {
  gw::Tensor images(gw::DType::float32, {1, 1002, 1002, 2});
  std::ranges::fill(images.values<float>(), 1.0F);
  const int64_t multiplier = GENERATE(0, 1, 2), filters = multiplier == 1 ? 2 : 4;
  const auto gradients = [&](const std::vector<gw::Output>& in) {
    const gw::Output y = (multiplier == 0 ? gw::conv2d : gw::depthwise_conv2d)(
        in[0], in[1], {.padding = gw::Padding::valid}, {});
    return gw::gradients(gw::reduce_mean(gw::bias_add(y, in[2])), {in[1], in[2]});
  };
  const gw::Tensor filter(gw::DType::float32, {3, 3, 2, multiplier == 0 ? filters : multiplier});
  CAPTURE(multiplier);
  for (const gw::Tensor& found :
       evaluate(gradients, {images, filter, gw::Tensor(gw::DType::float32, {filters})}, {})) {
    for (const float value : found.values<float>())
      CHECK(value == Approx(1 / static_cast<double>(filters)).epsilon(1e-4));
  }
}

TEST_CASE("a convolution of a large image needs scratch for a band of it") {
  const gw::Graph g;
  const gw::Output images = gw::placeholder(g, "images", {1, 1024, 1024, 8});
  const gw::Output y = gw::conv2d(images, gw::constant(g, Dice(1).tensor({3, 3, 8, 8})), {.strides = 2});
  gw::Profile profile;
  gw::Session(g, {.threads = 4})
      .run({{images, gw::Tensor(gw::DType::float32, images.shape())}}, y, gw::RunOptions{&profile});
  CHECK(profile.memory().scratch_bytes < 4'000'000);
}

TEST_CASE("an op without outputs may read a convolution's incoming gradient") {
  static constexpr gw::OpDef watch{
      .type = "Watch",
      .infer = [](const gw::OpContext&) { return std::vector<gw::TensorInfo>(); },
      .prepare = [](const gw::OpContext&) { return gw::Kernel{[](const gw::Buffers&) {}}; },
      .kind = gw::OpKind::stateful};
  Dice dice(5);
  check_tuned(
      [](const std::vector<gw::Output>& in) {
        const gw::Output y = gw::conv2d(in[0], in[1]);
        const std::vector<gw::Output> slopes = gw::gradients(gw::square(y), {y, in[1]});
        const gw::Scope after = y.graph().control_dependencies({y.graph().add(watch, {slopes[0]})});
        return std::vector{gw::identity(slopes[1])};
      },
      {dice.tensor({2, 5, 5, 3}), dice.tensor({3, 3, 3, 4})});
}

TEST_CASE("random depthwise and grouped convolutions agree with the general kernels and with float64") {
  std::string kernels;
  for (uint64_t seed = 0; seed < 60; ++seed) {
    Dice dice(seed);
    const bool is_depthwise = seed % 3 != 0;
    const int64_t groups = is_depthwise ? dice.one_of({2, 16, 21, 70}) : dice.between(2, 4);
    const int64_t channels = is_depthwise ? 1 : dice.one_of({1, 3, 16}),
                  filters = is_depthwise ? 1 : dice.one_of({1, 4, 35});
    gw::ConvOptions options{.padding = dice.one_in(3) ? gw::Padding::valid : gw::Padding::same};
    (dice.one_in(4) ? options.dilations : options.strides) =
        gw::Size2D{dice.between(1, 2), dice.between(1, 3)};
    const int64_t height = dice.between(1, 7), width = dice.one_in(2) ? height : dice.between(1, 7);
    const auto side = [&](int64_t size, int64_t dilation) {
      return (options.padding == gw::Padding::valid ? (size - 1) * dilation : 0) + dice.between(1, 23);
    };
    const gw::Shape images{dice.between(1, 3), side(height, options.dilations.height),
                           side(width, options.dilations.width), groups * channels};
    const gw::Shape filter = seed % 3 == 1 ? gw::Shape{height, width, groups, 1}
                                           : gw::Shape{height, width, channels, groups * filters};
    if (seed % 3 != 1) options.groups = groups;
    CAPTURE(seed, images, filter);
    kernels += check_tuned(
        [&](const std::vector<gw::Output>& in) {
          const gw::Output y =
              (seed % 3 == 1 ? gw::depthwise_conv2d : gw::conv2d)(in[0], in[1], options, {}) + in[2];
          return with_gradients({gw::relu(y)}, in);
        },
        {dice.tensor(images), dice.tensor(filter), dice.tensor({groups * filters})});
  }
  CHECK_THAT(kernels, says("DepthwiseConv+Bias+Relu") && says("DepthwiseConvGradients") &&
                          says("DirectConvGradients"));
}

TEST_CASE("a grouped convolution is its groups side by side") {
  Dice dice(6);
  const auto found = evaluate(
      [](const std::vector<gw::Output>& in) {
        std::vector<gw::Output> parts = gw::split(in[0], 3, 3);
        for (size_t group = 0; group < 3; ++group)
          parts[group] = gw::conv2d(parts[group], gw::split(in[1], 3, 3)[group]);
        return std::vector{gw::conv2d(in[0], in[1], {.groups = 3}), gw::concat(parts, 3)};
      },
      {dice.tensor({2, 5, 6, 6}), dice.tensor({3, 2, 2, 12})}, {});
  CHECK(relative_error(found[0], found[1]) < 1e-6);
}

TEST_CASE("random transposed convolutions agree with the general kernels and with float64") {
  std::string kernels;
  for (uint64_t seed = 0; seed < 30; ++seed) {
    Dice dice(seed);
    const int64_t stride = dice.between(1, 3), size = dice.between(1, 4), side = dice.between(1, 14);
    const gw::Shape images{dice.between(1, 2), (side + stride - 1) / stride, (side + stride) / stride,
                           dice.one_of({1, 5, 32})};
    CAPTURE(seed, images, size, stride);
    kernels += check_tuned(
        [&](const auto& in) {
          return with_gradients({gw::conv2d_transpose(in[0], in[1], {side, side + 1}, {.strides = stride})},
                                in);
        },
        {dice.tensor(images), dice.tensor({size, size, dice.one_of({1, 7, 16}), images[3]})});
  }
  CHECK_THAT(kernels, says("SumPatches") && says("DirectConvGradients"));
}

TEST_CASE("with few pixels and many filters, threads share the filters") {
  Dice dice(7);
  for (const int64_t side : {3, 14}) {
    check_tuned(
        [](const auto& in) {
          return with_gradients({gw::relu(gw::conv2d(in[0], in[1]) + in[2] + in[3])}, in);
        },
        {dice.tensor({1, side, side, 48}), dice.tensor({3, 3, 48, 150}), dice.tensor({150}),
         dice.tensor({1, side, side, 150})});
  }
}

TEST_CASE("the gradients of a convolution on few images have tasks for 64 threads, and the same bits") {
  struct Case {
    gw::Shape images;
    gw::Shape filter;
    int64_t stride = 1;
  };
  const Case shapes =
      GENERATE(Case{{64, 8, 8, 64}, {3, 3, 64, 64}}, Case{{1, 28, 28, 72}, {3, 3, 72, 40}},
               Case{{1, 15, 15, 128}, {3, 3, 128, 100}, 2}, Case{{3, 9, 9, 1100}, {5, 5, 1100, 1}},
               Case{{2, 34, 34, 256}, {3, 3, 256, 264}, 2});
  Dice dice(1);
  const std::vector inputs{dice.tensor(shapes.images), dice.tensor(shapes.filter)};
  const Model model = [&](const std::vector<gw::Output>& in) {
    const gw::Output y = shapes.filter[3] == 1 ? gw::depthwise_conv2d(in[0], in[1])
                                               : gw::conv2d(in[0], in[1], {shapes.stride});
    return gw::gradients(gw::square(gw::relu(y)), in);
  };
  const std::vector<gw::Tensor> alone = evaluate(model, inputs, {});
  for (const int threads : {2, 7, 64}) {
    const std::vector<gw::Tensor> shared = evaluate(model, inputs, {.options = {.threads = threads}});
    for (const int gradient : {0, 1}) CHECK(relative_error(shared[gradient], alone[gradient]) == 0);
  }

  const gw::Graph g;
  const std::vector sources{gw::placeholder(g, "x", shapes.images),
                            gw::placeholder(g, "filter", shapes.filter)};
  gw::Profile profile;
  gw::Session(g, {.threads = 64})
      .run({{sources[0], inputs[0]}, {sources[1], inputs[1]}}, model(sources),
           gw::RunOptions{&profile, true});
  const auto gradients = std::ranges::find_if(profile.entries(), [](const gw::ProfileEntry& entry) {
    return entry.kernel.ends_with("ConvGradients");
  });
  REQUIRE(gradients != profile.entries().end());
  CHECK(gradients->tasks >= 64);
}
