// How layers without names are numbered, and the losses that layers add.
#include "models.h"

namespace {

std::vector<std::string> kernels_in(const gw::Graph& graph) {
  std::vector<std::string> keys;
  for (const gw::Variable& variable : graph.variables()) {
    if (variable.key().ends_with("/kernel"))
      keys.push_back(variable.key().substr(0, variable.key().size() - 7));
  }
  return keys;
}

}  // namespace

TEST_CASE("layers without names are numbered where each feeds the next") {
  using Names = std::vector<std::string>;
  const gw::Graph g;
  const auto x = gw::placeholder(g, "x", {gw::any, 3});
  const gw::Dense shared(3);
  shared(gw::Dense(3)(shared(gw::Dense(3)(gw::Dense(8)(x)))));
  CHECK(kernels_in(g) == Names{"dense", "dense_1", "dense_2", "dense_3"});
  CHECK(shared.variable("kernel").key() == "dense_2/kernel");
  CHECK_THAT(error_of([&] { gw::Dense(3)(x); }), says("'dense/kernel' exists already"));

  const auto block = [] { return gw::Chain({gw::Dense(3), gw::Dense(3)}); };
  const gw::Model model(
      {3}, [&](const gw::Output& in) { return gw::Dense(1)(gw::Dense(2)(block()(block()(in)))); });
  CHECK(kernels_in(model.graph()) == Names{"lambda/chain/dense", "lambda/chain/dense_1",
                                           "lambda/chain_1/dense", "lambda/chain_1/dense_1", "lambda/dense",
                                           "lambda/dense_1"});
  CHECK(gw::variables_needed_by({model.output().node()}).size() == 12);
  CHECK_THAT(model.summary(), says("chain_1"));
}

TEST_CASE("a layer that is applied to its own result shares the layers that it constructs") {
  const gw::Graph g;
  const gw::Lambda block([](const gw::Output& in) { return gw::Dense(3)(gw::Dense(4)(in)); });
  block(block(gw::placeholder(g, "x", {gw::any, 3})));
  CHECK(kernels_in(g) == std::vector<std::string>{"lambda/dense", "lambda/dense_1"});
}

TEST_CASE("a name that was given is never numbered") {
  const auto x = gw::placeholder(gw::Graph(), "x", {gw::any, 3});
  CHECK_THAT(error_of([&] { gw::Dense(3, {}, "a")(gw::Dense(3, {}, "a")(x)); }),
             says("'a/kernel' exists already"));
}

TEST_CASE("a penalty counts once for a shared layer, and added losses with each application") {
  const gw::Graph g;
  const gw::Dense dense =
      gw::penalized(gw::Dense(1, {.initializer = gw::init::constant(-2)}), {.l1 = 1, .l2 = 10});
  const gw::Lambda noted([](const gw::Output& in) {
    gw::add_loss(in);
    return in;
  });
  const gw::Chain net({dense, noted, dense, noted});
  const gw::Output x = gw::fill(g, {2, 1}, 1);
  for (int round = 0; round < 2; ++round) {
    net(x);
    CHECK(gw::Session(g).run(gw::stack(net.losses())).to_vector<float>() == Reals{42, -2, 4});
  }
  const auto recurrent = gw::penalized(gw::GRU(4), {.l2 = 1});
  recurrent(gw::fill(g, {2, 3, 1}, 1));
  CHECK(recurrent.losses().size() == 2);
  CHECK_THAT(error_of([&] { gw::add_loss(x); }), says("belongs in the body of a layer"));
  CHECK_THAT(error_of([&] { gw::penalized(dense, {.l2 = -1}); }), says("cannot be 0 and -1"));
}
