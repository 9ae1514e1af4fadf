#include <cmath>

#include "compare.h"

TEST_CASE("random products agree with the general kernels and with float64") {
  std::string kernels;
  for (uint64_t seed = 0; seed < 100; ++seed) {
    Dice dice(seed);
    const auto size = [&] { return dice.one_in(3) ? dice.between(100, 330) : dice.between(1, 40); };
    const int64_t rows = size();
    const int64_t columns = size();
    const int64_t depth = seed % 10 == 0 ? dice.between(1000, 2100) : size();
    const gw::MatMulOptions options{dice.one_in(3), dice.one_in(3)};
    const auto stored = [&](int64_t down, int64_t across, bool transposed) {
      if (transposed) std::swap(down, across);
      return dice.one_in(5) ? gw::Shape{3, down, across} : gw::Shape{down, across};
    };
    const std::vector inputs{dice.tensor(stored(rows, depth, options.transpose_a), seed % 3 == 0 ? 0.92 : 0),
                             dice.tensor(stored(depth, columns, options.transpose_b)),
                             dice.tensor({columns})};
    CAPTURE(seed, inputs[0].shape(), inputs[1].shape());
    kernels += check_tuned(
        [&](const std::vector<gw::Output>& in) {
          const gw::Output sums = gw::matmul(in[0], in[1], options) + in[2];
          const gw::Output y = seed % 2 == 0 ? gw::relu(sums) : sums;
          // The square's slope is zero at ReLU's kink.
          std::vector<gw::Output> results = gw::gradients(gw::square(y), in);
          results.push_back(y);
          return results;
        },
        inputs);
  }
  CHECK_THAT(kernels, says("Product+Bias+Relu"));
}

TEST_CASE("a NaN among the weights shows even where every input is zero") {
  Dice dice(1);
  for (const int64_t rows : {1, 64}) {
    for (const bool uses_variables : {false, true}) {
      std::vector inputs{gw::Tensor(gw::DType::float32, {rows, 300}), dice.tensor({300, 200})};
      inputs[1].values<float>()[dice.between(0, inputs[1].size() - 1)] = NAN;
      const auto loss = evaluate(
          [](const auto& in) { return std::vector{gw::reduce_mean(gw::relu(gw::matmul(in[0], in[1])))}; },
          inputs, {.uses_variables = uses_variables});
      CHECK(std::isnan(loss[0].item<float>()));
    }
  }
}

TEST_CASE("packed weights follow their variable") {
  const gw::Graph graph;
  const gw::Output x = gw::placeholder(graph, "x", {1, 2});
  const gw::Variable w = gw::variable(graph, "w", {2, 1}, gw::init::ones());
  const gw::Output y = gw::matmul(x, w);
  const gw::Tensor input = gw::Tensor::of<float>({1, 2}, {3, 4});
  gw::Session session(graph);
  CHECK(session.run({{x, input}}, y).item<float>() == 7);
  session.run(gw::assign(w, 2 * w).node());
  CHECK(session.run({{x, input}}, y).item<float>() == 14);
  session.set_value(w, gw::Tensor::of<float>({2, 1}, {1, -1}));
  CHECK(session.run({{x, input}}, y).item<float>() == -1);
}

TEST_CASE("a product of a million equal terms does not drift") {
  gw::Tensor tenths(gw::DType::float32, {1'000'000, 4});
  std::ranges::fill(tenths.values<float>(), 0.1F);
  check_tuned(
      [](const auto& in) {
        return std::vector{gw::matmul(in[0], gw::ones_like(in[0]), {.transpose_a = true})};
      },
      {tenths});
}

TEST_CASE("a product too deep for one chain keeps its bias, its ReLU and its bits") {
  Dice dice(2);
  check_tuned([](const auto& in) { return std::vector{gw::relu(gw::matmul(in[0], in[1]) + in[2])}; },
              {dice.tensor({25, 8300}, 0.95), dice.tensor({8300, 140}), dice.tensor({140})});
}

TEST_CASE("a product takes in a residual and Relu6, however its rows and its depth are cut") {
  Dice dice(3);
  for (const auto& [rows, depth, columns] :
       {std::array<int64_t, 3>{1, 40, 70}, {900, 300, 270}, {1100, 20, 33}, {9, 4200, 20}}) {
    CAPTURE(rows, depth, columns);
    const std::string kernels = check_tuned(
        [](const auto& in) {
          return std::vector{gw::relu6(gw::sin(in[3]) + gw::matmul(in[0], in[1]) + in[2])};
        },
        {dice.tensor({rows, depth}), dice.tensor({depth, columns}), dice.tensor({columns}),
         dice.tensor({rows, columns})});
    CHECK_THAT(kernels, says("Product+Bias+Add+Relu6"));
  }
}

TEST_CASE("a product's blocks go evenly into a large team, with the same bits") {
  Dice dice(4);
  const std::vector inputs{dice.tensor({128, 96}), dice.tensor({96, 768})};
  const Model model = [](const auto& in) { return std::vector{gw::matmul(in[0], in[1])}; };
  for (const int threads : {6, 16}) {
    const gw::Graph g;
    const gw::Output x = gw::placeholder(g, "x", inputs[0].shape());
    gw::Profile profile;
    const gw::Tensor shared =
        gw::Session(g, {.threads = threads})
            .run({{x, inputs[0]}}, gw::matmul(x, gw::constant(g, inputs[1])), gw::RunOptions{&profile, true});
    CHECK(profile.entries().back().tasks % threads == 0);
    CHECK(relative_error(shared, evaluate(model, inputs, {.uses_variables = true})[0]) == 0);
  }
}
