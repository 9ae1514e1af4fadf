#include <cmath>

#include "api.h"

TEST_CASE("check_numerics finds where a training run's NaN begins, before it reaches the weights") {
  const gw::Graph g;
  const gw::Output x = gw::placeholder(g, "x", {gw::any, 2});
  const Linear layer(g, "layer", 2, 3);
  const gw::Output length =
      g.scoped("length", [&] { return gw::sqrt(gw::reduce_sum(gw::square(layer(x)))); });
  const gw::Node train = gw::SGD().minimize(length);
  const gw::Tensor origin(gw::DType::float32, {1, 2});

  // The length is a harmless 0 there, but its slope is not finite.
  gw::Session watched(g, {.check_numerics = true});
  const std::vector<float> before = snapshot(watched, g.trainable_variables());
  CHECK(watched.run({{x, origin}}, length).item<float>() == 0);
  const std::string message = error_of([&] { watched.run({{x, origin}}, train); });
  CHECK_THAT(message, says("gradients/length/Sqrt"));
  CHECK_THAT(message, says("has Inf at element 0; its inputs are 'length/Sqrt' [] (0)"));
  CHECK(snapshot(watched, g.trainable_variables()) == before);

  gw::Session unwatched(g);
  unwatched.run({{x, origin}}, train);
  CHECK(std::isnan(snapshot(unwatched, {layer.bias})[0]));
}

TEST_CASE("check_numerics gives the message that the manual shows") {
  const gw::Graph g;
  const gw::Output p = gw::placeholder(g, "p", {2});
  const gw::Output loss = g.scoped("loss", [&] { return -gw::reduce_sum(gw::log(p)); });
  CHECK(error_of([&] {
          gw::Session(g, {.check_numerics = true}).run({{p, gw::Tensor::of<float>({2}, {1, 0})}}, loss);
        }) == "Log 'loss/Log': output 0 has -Inf at element 1; its inputs are 'p' [2] (0 to 1)");
}

TEST_CASE("Adam's slots decay to zero without becoming subnormal") {
  const gw::Graph g;
  const gw::Output slope = gw::placeholder(g, "slope", {});
  const gw::Variable w = gw::variable(g, "w", {37}, gw::init::ones());
  const gw::Node train = gw::Adam().minimize(gw::reduce_sum(w * slope));
  gw::Session session(g);
  session.run({{slope, 1e-3}}, train);
  const auto is_subnormal = [](float value) { return std::fpclassify(value) == FP_SUBNORMAL; };
  int steps_with_subnormals = 0;
  for (int step = 0; step < 2000; ++step) {
    session.run({{slope, 0}}, train);
    steps_with_subnormals += std::ranges::any_of(snapshot(session, g.variables()), is_subnormal);
  }
  CHECK(steps_with_subnormals == 0);
  CHECK(snapshot(session, {g.variable("w/Adam")}) == std::vector<float>(37, 0));
}
