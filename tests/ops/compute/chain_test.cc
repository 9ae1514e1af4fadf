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
              case 1: values.push_back(gw::sin(b) - 0.5 * a); break;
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
