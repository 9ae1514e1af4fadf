#include <gradweave/ops.h>
#include <gradweave/ops/layers.h>

#include "testing.h"

namespace {

using Tensors = std::vector<gw::Output>;

gw::Tensor normal_rows(const gw::Shape& shape) {
  const gw::Graph g({.seed = 4});
  return gw::Session(g).run(gw::random_normal(g, shape, {.dtype = gw::DType::float64}));
}

gw::RNN elman(const gw::RecurrentOptions& options) {
  const auto cell = [](const gw::Output& x, const Tensors& state) {
    return Tensors{gw::tanh(gw::Dense(3)(gw::concat({x, state[0]}, 1)))};
  };
  return {{3}, cell, options};
}

}  // namespace

TEST_CASE("a recurrent layer's graph has one size for all lengths") {
  const auto nodes_for = [](int64_t steps) {
    const gw::Graph g;
    const gw::Output y = gw::LSTM(4)(gw::placeholder(g, "x", {gw::any, steps, 3}));
    gw::gradient(y, g.variable("lstm/recurrent_kernel"));
    return g.node_count();
  };
  CHECK(nodes_for(2) == nodes_for(2000));
  CHECK(nodes_for(gw::any) < 300);
}

TEST_CASE("a loop gives what the unrolled layer gives, up to second derivatives") {
  const int kind = GENERATE(0, 1, 2);
  const bool bidirectional = GENERATE(false, true);
  const auto results = [&](bool unroll) {
    const gw::Graph g;
    const gw::Output x = gw::placeholder(g, "x", {gw::any, unroll ? 4 : gw::any, 2}, gw::DType::float64);
    const gw::RecurrentOptions options{
        .return_sequences = true, .bidirectional = bidirectional, .unroll = unroll};
    const gw::RecurrentInputs inputs{.lengths = gw::constant(g, gw::Tensor::of<int>({3}, {4, 0, 2}))};
    const gw::RecurrentResult run = kind == 0   ? gw::LSTM(3, options).call(x, inputs)
                                    : kind == 1 ? gw::GRU(3, options).call(x, inputs)
                                                : elman(options).call(x, inputs);
    const std::vector<gw::Variable> variables = g.variables();
    Tensors sources(variables.begin(), variables.end()), fetches{run.output, run.state.back()};
    sources.push_back(x);
    const Tensors slopes = gw::gradients(gw::sin(run.output), sources);
    Tensors squares;
    for (const gw::Output& slope : slopes) squares.push_back(gw::reduce_sum(gw::square(slope)));
    std::ranges::copy(gw::gradients(gw::add_n(squares), sources), std::back_inserter(fetches));
    std::vector<double> all;
    for (const gw::Tensor& value : gw::Session(g).run({{x, normal_rows({3, 4, 2})}}, fetches))
      std::ranges::copy(value.to_vector<double>(), std::back_inserter(all));
    return all;
  };
  CHECK_THAT(results(false), Catch::Matchers::Approx(results(true)).epsilon(1e-10).margin(1e-12));
}

TEST_CASE("a cell's dropout differs from step to step, and its gradient has the same mask") {
  const gw::Graph g;
  const gw::Output x = gw::placeholder(g, "x", {gw::any, gw::any, 64});
  const gw::RNN layer({64},
                      [](const gw::Output& row, const Tensors&) { return Tensors{gw::dropout(row, 0.5)}; },
                      {.return_sequences = true});
  const gw::Output y = layer(x);
  const auto [kept, slopes] = gw::Session(g).run(
      {{x, gw::Tensor::of({1, 2, 64}, std::vector<float>(128, 1))}}, y, gw::gradient(y, x));
  const std::vector<float> values = kept.to_vector<float>();
  CHECK(values == slopes.to_vector<float>());
  CHECK_FALSE(std::equal(values.begin(), values.begin() + 64, values.begin() + 64));
}

TEST_CASE("a sequence may have no steps, and a layer may come after a write") {
  const gw::Graph g;
  const gw::Output x = gw::placeholder(g, "x", {2, gw::any, 3});
  const gw::GRU layer(4);
  const gw::Output y = layer(x);
  gw::Session session(g);
  const auto [last, slope] = session.run({{x, gw::Tensor(gw::DType::float32, {2, 0, 3})}}, y,
                                         gw::gradient(y, layer.variable("recurrent_kernel")));
  CHECK(last.to_vector<float>() == std::vector<float>(8));
  CHECK(slope.to_vector<float>() == std::vector<float>(48));

  const gw::Variable stored = gw::variable(g, "stored", {2, 5, 3}, gw::init::zeros());
  const gw::Tensor after = session.run(layer(gw::assign(stored, gw::fill(g, {2, 5, 3}, 1))));
  CHECK_THAT(after.to_vector<float>(),
             Catch::Matchers::Approx(session.run(layer(stored)).to_vector<float>()).margin(1e-6));
}
