#include "compare.h"

TEST_CASE("random element-wise graphs agree with the general kernels and with float64") {
  std::string kernels;
  for (uint64_t seed = 0; seed < 80; ++seed) {
    Dice shapes(seed);
    const std::vector<int64_t> whole{shapes.between(1, 9), shapes.between(1, 70),
                                     shapes.one_of({1, 3, 16, 33, 130})};
    std::vector inputs{shapes.tensor(gw::Shape(whole))};
    for (int input = 0; input < 4; ++input) {
      std::vector<int64_t> dims(whole.begin() + shapes.between(0, 3), whole.end());
      for (int64_t& dim : dims) dim = shapes.one_in(3) ? 1 : dim;
      inputs.push_back(shapes.tensor(gw::Shape(dims)));
    }
    CAPTURE(seed);
    kernels += check_tuned(
        [&](std::vector<gw::Output> values) {
          Dice dice(seed);
          const std::vector<gw::Output> sources = values;
          for (int64_t steps = dice.between(2, 30); steps > 0; --steps) {
            const gw::Output a = values.back();
            const gw::Output b = values[dice.between(0, std::ssize(values) - 1)];
            switch (dice.between(0, 5)) {
              case 0: values.push_back(a + b); break;
              case 1: {
                const gw::Output half = 0.5 * a;  // Compilers order arguments as they like.
                values.push_back(gw::sin(b) - half);
                break;
              }
              case 2: values.push_back(a * gw::sigmoid(b)); break;
              case 3: values.push_back(gw::select(gw::greater(sources[1], 0), a, b)); break;
              case 4: values.push_back(gw::reshape(gw::cos(gw::reshape(a, {-1})), gw::shape_of(a))); break;
              default: values.push_back(a + gw::reduce_mean(b));
            }
          }
          // The squares keep every gradient away from zero, where a relative error means nothing.
          gw::Output loss = gw::reduce_mean(gw::square(values.back()));
          for (const gw::Output& source : sources) loss = loss + gw::reduce_mean(gw::square(source + 5));
          std::vector<gw::Output> results = gw::gradients(loss, sources);
          results.push_back(values.back() + 5);
          return results;
        },
        inputs);
  }
  CHECK_THAT(kernels, says("Mul+Sin+Sub"));
}

TEST_CASE("random chains with reductions, parts and several results agree with the general kernels") {
  std::string kernels;
  for (uint64_t seed = 0; seed < 60; ++seed) {
    Dice shapes(seed);
    // Large chains repeat steps in place of reading them.
    const int64_t width = shapes.one_of({2, 6, 32, 50, 900});
    const gw::Shape whole{2, seed % 10 == 0 ? 40'000 / width : shapes.between(1, 30), width};
    CAPTURE(seed, whole);
    kernels += check_tuned(
        [&](const std::vector<gw::Output>& in) {
          Dice dice(seed);
          std::vector values{in[0] * in[1] + in[2]};
          for (int64_t steps = dice.between(2, 12); steps > 0; --steps) {
            const gw::Output a = values.back();
            const gw::Output b = values[dice.between(0, std::ssize(values) - 1)];
            const int axis = dice.one_in(2) ? 0 : 2;
            const std::vector<gw::Output> halves = gw::split(b, 2, axis);
            switch (dice.between(0, 6)) {
              case 0: values.push_back(a + gw::layer_norm(b, in[1], in[1], {1})); break;
              case 1: values.push_back(a * gw::sigmoid(gw::reduce_mean(b, -1, {.keep_dims = true}))); break;
              case 2: values.push_back(a - 0.5 * gw::reduce_mean(gw::sin(b), {0, 1})); break;
              case 3:
                values.push_back(a + gw::concat({gw::tanh(halves[1]), halves[0] * gw::cos(halves[1])}, axis));
                break;
              case 4: values.push_back(gw::gelu(a) + gw::silu(b)); break;
              case 5:
                values.push_back(a + gw::sin(gw::reduce_max(gw::stop_gradient(b), -1, {.keep_dims = true})));
                break;
              default: values.push_back(gw::stack({gw::sin(gw::unstack(a, 0)[1]), gw::unstack(b, 0)[0]}, 0));
            }
          }
          return with_gradients({values.back() + 5, values[values.size() / 2] + 5, in[1] + 5, in[2] + 5}, in);
        },
        {shapes.tensor(whole), shapes.tensor({width}), shapes.tensor({2, whole[1], 1})});
  }
  CHECK_THAT(kernels, says("+Mean+") && says("+Sum") && says("+ConcatV2") && says("+Pack"));
}

TEST_CASE("a layer norm is one pass, and so are its gradients") {
  Dice dice(1);
  const std::vector inputs{dice.tensor({40, 96}), dice.tensor({96}), dice.tensor({96})};
  const std::string kernels =
      kernels_of([](const auto& in) { return std::vector{gw::layer_norm(in[0], in[1], in[2])}; }, inputs);
  CHECK(std::ranges::count(kernels, ' ') == 1);
  const std::string all = kernels_of(
      [](const auto& in) { return gw::gradients(gw::sin(gw::layer_norm(in[0], in[1], in[2])), in); }, inputs);
  CAPTURE(all);
  CHECK(std::ranges::count(all, ' ') == 1);
}
