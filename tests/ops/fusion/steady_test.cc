#include <atomic>

#include "compute/compare.h"

namespace {

std::atomic<int> doublings = 0;

/// Counts how often it is computed.
constexpr gw::OpDef doubling{
    .type = "Doubling",
    .infer =
        [](const gw::OpContext& context) {
          return std::vector<gw::TensorInfo>{{context.dtype(0), context.shape(0)}};
        },
    .prepare =
        [](const gw::OpContext& context) {
          return gw::Kernel{[count = context.shape(0).size()](const gw::Buffers& data) {
            ++doublings;
            for (int64_t index = 0; index < count; ++index)
              data.out<float>()[index] = 2 * data.in<float>(0)[index];
          }};
        }};

}  // namespace

TEST_CASE("a steady value is computed once for all plans, and again when one of its variables changes") {
  const gw::Graph graph;
  const gw::Output x = gw::placeholder(graph, "x", {gw::any, 2});
  const gw::Variable a = gw::variable(graph, "a", {2, 1}, gw::init::ones());
  const gw::Variable b = gw::variable(graph, "b", {2, 1}, gw::init::ones());
  const gw::Output y = gw::reduce_sum(gw::matmul(x, graph.add(doubling, {a * 3 + b}).output()));
  gw::Session session(graph);
  const auto run = [&](int64_t rows) {
    return session.run({{x, gw::Tensor::of({rows, 2}, std::vector<float>(2 * rows, 1))}}, y).item<float>();
  };
  doublings = 0;
  CHECK(run(1) == 16);
  CHECK(run(1) == 16);
  CHECK(run(3) == 48);
  CHECK(doublings == 1);

  session.set_value(b, gw::Tensor::of<float>({2, 1}, {0, 0}));
  CHECK(run(3) == 36);
  CHECK(run(1) == 12);
  session.run(gw::assign(a, -a).node());
  CHECK(run(1) == -12);
  CHECK(doublings == 3);
}

TEST_CASE("steady values that differ only in a constant or an attribute are kept apart") {
  const gw::Graph graph;
  const gw::Output x = gw::placeholder(graph, "x", {});
  const gw::Variable w = gw::variable(graph, "w", {}, gw::init::constant(-1));
  gw::Session session(graph);
  for (const double number : {0.25, 0.5}) {
    CHECK(session.run({{x, 1}}, x * (w * number)).item<double>() == -number);
    CHECK(session.run({{x, 1}}, x * gw::leaky_relu(w, number)).item<double>() == -number);
  }
}

TEST_CASE("a large function of constants is computed once in a session") {
  const gw::Graph graph;
  const gw::Output x = gw::placeholder(graph, "x", {gw::any, 1});
  const gw::Output table = graph.add(doubling, {gw::constant(graph, Dice(1).tensor({20'000}))}).output();
  gw::Session session(graph);
  doublings = 0;
  for (const int64_t rows : {1, 2, 1})
    session.run({{x, gw::Tensor(gw::DType::float32, {rows, 1})}}, x + table);
  CHECK(doublings == 1);
}
