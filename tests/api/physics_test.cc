#include <cmath>
#include <numbers>

#include "api.h"

TEST_CASE("a float64 network solves u'' = -pi^2 sin(pi x) with u(0) = u(1) = 0") {
  using std::numbers::pi;
  constexpr gw::DType real = gw::DType::float64;
  const gw::Graph g;
  const Linear first(g, "first", 1, 16, real);
  const Linear second(g, "second", 16, 16, real);
  const Linear last(g, "last", 16, 1, real);
  const auto solution = [&](const gw::Output& x) {
    return last(gw::tanh(second(gw::tanh(first(2 * x - 1)))));
  };
  const auto grid = [](int points) {
    std::vector<double> places(points);
    for (int index = 0; index < points; ++index) places[index] = index / (points - 1.0);
    return gw::Tensor::of({points, 1}, places);
  };

  const gw::Output x = gw::placeholder(g, "x", {gw::any, 1}, real);
  const gw::Output u = solution(x);
  const gw::Output curvature = gw::gradient(gw::gradient(u, x), x);
  const gw::Output loss = gw::mean_squared_error(curvature, -pi * pi * gw::sin(pi * x)) +
                          10 * gw::reduce_sum(gw::square(solution(gw::constant(g, grid(2)))));
  const gw::Output rate = gw::placeholder(g, "rate", {}, real);
  const gw::Node train = gw::Adam({.learning_rate = rate}).minimize(loss);

  gw::Session session(g);
  const gw::Tensor points = grid(32);
  for (int step = 0; step < 4000; ++step)
    session.run({{x, points}, {rate, 1e-2 * std::pow(0.999, step)}}, train);

  const std::vector<double> found = session.run({{x, grid(201)}}, u).to_vector<double>();
  double worst = 0;
  for (int index = 0; index <= 200; ++index) {
    const double error = std::abs(found[index] - std::sin(pi * index / 200));
    if (!(error <= worst)) worst = error;
  }
  CHECK(worst < 1e-3);
}
