// tests/interop/test_keras.py compares the update rules and schedules with Keras's.
#include <gradweave/gradweave.h>

#include "testing.h"

TEST_CASE("Adam adds epsilon where TensorFlow does") {
  const gw::Graph g;
  const auto w = gw::variable(g, "w", {}, gw::init::zeros());
  gw::Session session(g);
  session.run(gw::Adam().minimize(w * 1e-8));
  CHECK(session.value(w).item<double>() == Approx(-3.0653e-5).epsilon(1e-4));
}

TEST_CASE("gradients whose norm overflows float32 are still clipped") {
  const gw::Graph g;
  const auto a = gw::variable(g, "a", {}, gw::init::zeros()), b = gw::variable(g, "b", {}, gw::init::zeros());
  gw::Session session(g);
  session.run(gw::SGD({.learning_rate = 1}).minimize(a * 3e30 + b * 4e30, {.clip_norm = 5}));
  CHECK(session.value(a).item<double>() == Approx(-3));
  CHECK(session.value(b).item<double>() == Approx(-4));
}

TEST_CASE("AdamW decays the chosen variables, and takes its gradient before it does") {
  const gw::Graph g;
  const auto w = gw::variable(g, "w", {}, gw::init::constant(2)),
             bias = gw::variable(g, "bias", {}, gw::init::ones());
  const gw::AdamW optimizer({.learning_rate = 0.1, .weight_decay = 5, .decays = [](const gw::Variable& v) {
                               return v.key() == "w";
                             }});
  gw::Session session(g);
  // The slope is positive at 2, and negative at the decayed 1.
  session.run(optimizer.minimize(gw::square(w - 1.5) + bias));
  CHECK(session.value(w).item<double>() == Approx(0.9));
  CHECK(session.value(bias).item<double>() == Approx(0.9));
}

TEST_CASE("a rate may be fed, or follow the step before it is counted") {
  const gw::Graph g;
  const auto w = gw::variable(g, "w", {}, gw::init::zeros());
  const auto rate = gw::placeholder(g, "rate", {});
  const gw::Variable step = gw::global_step(g);
  const auto train =
      gw::SGD({.learning_rate = gw::warm_up(step, 2, rate)}).minimize(-w, {.global_step = step});
  gw::Session session(g);
  for (const double expected : {0, 2, 6, 10}) {
    session.run({{rate, 4}}, train);
    CHECK(session.value(w).item<double>() == expected);
  }
}

TEST_CASE("settings that cannot work are errors") {
  const gw::Graph g;
  const auto w = gw::variable(g, "w", {}, gw::init::zeros());
  CHECK_THAT(error_of([&] { gw::SGD({.momentum = 1}).minimize(w); }), says("momentum must be"));
  CHECK_THAT(error_of([&] { gw::RMSProp({.rho = -1}).minimize(w); }), says("rho must be"));
  CHECK_THAT(error_of([&] { gw::Adagrad({.initial_accumulator = 0}).minimize(w); }),
             says("must be positive"));
  CHECK_THAT(error_of([&] { gw::SGD().minimize(w, {.clip_norm = -1}); }), says("clip_norm"));
  CHECK_THAT(error_of([&] { gw::step_decay(w, {.steps = 0}); }), says("positive number of steps"));
}

TEST_CASE("shared state is named after the scope that calls minimize, as in TensorFlow") {
  const gw::Graph g;
  auto loss = gw::square(gw::variable(g, "w", {}, gw::init::ones()));
  gw::Adam().minimize(loss);
  gw::AdamW().minimize(loss);
  g.scoped("Adam", [&] { gw::Adam().minimize(loss); });
  std::vector<std::string> keys;
  for (const gw::Variable& variable : g.variables()) {
    if (variable.key().find("beta1") != std::string::npos) keys.push_back(variable.key());
  }
  CHECK(keys == std::vector<std::string>{"beta1_power", "beta1_power_1", "Adam/beta1_power"});
}
