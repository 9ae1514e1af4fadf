#include "api.h"

TEST_CASE("a GAN with two optimizers and a shared discriminator learns a normal distribution") {
  const gw::Graph g({.seed = 1});
  const Linear generate(g, "G", 1, 1);
  const Linear hidden(g, "D/hidden", 1, 32);
  const Linear verdict(g, "D/verdict", 32, 1);
  const auto discriminate = [&](const gw::Output& x) {
    return g.scoped("D", [&] { return verdict(gw::tanh(hidden(x))); });
  };
  const auto mistaken = [](const gw::Output& logits, double truth) {
    return gw::reduce_mean(gw::sigmoid_cross_entropy(logits, gw::ones_like(logits) * truth));
  };

  const gw::Output real = gw::random_normal(g, {256, 1}, {.mean = 1.5, .stddev = 0.5}, "real");
  const gw::Output fake = generate(gw::random_normal(g, {256, 1}, {}, "noise"));
  const gw::Output on_real = discriminate(real);
  const gw::Output on_fake = discriminate(fake);
  const std::vector<gw::Variable> of_d = g.trainable_variables("D");
  const std::vector<gw::Variable> of_g = g.trainable_variables("G");
  const gw::Node train_d = gw::Adam({.learning_rate = 1e-2, .beta1 = 0.5})
                               .minimize(mistaken(on_real, 1) + mistaken(on_fake, 0), {.variables = of_d});
  const gw::Node train_g =
      gw::Adam({.learning_rate = 2e-3, .beta1 = 0.5}).minimize(mistaken(on_fake, 1), {.variables = of_g});
  REQUIRE(of_d.size() == 4);
  gw::Session session(g);

  const std::vector<float> first_d = snapshot(session, of_d);
  const std::vector<float> first_g = snapshot(session, of_g);
  session.run(train_d);
  const std::vector<float> second_d = snapshot(session, of_d);
  CHECK(second_d != first_d);
  CHECK(snapshot(session, of_g) == first_g);
  session.run(train_g);
  CHECK(snapshot(session, of_d) == second_d);
  CHECK(snapshot(session, of_g) != first_g);

  for (int step = 0; step < 3000; ++step) {
    session.run(train_d);
    session.run(train_g);
  }
  CHECK(session.value(generate.bias).item<double>() == Approx(1.5).margin(0.1));
  CHECK(std::abs(session.value(generate.weights).item<double>()) == Approx(0.5).margin(0.1));
}
