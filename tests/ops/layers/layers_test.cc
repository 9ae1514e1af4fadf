#include <gradweave/gradweave.h>

#include <cmath>

#include "testing.h"

namespace {

using Keys = std::vector<std::string>;
using gw::Mode;

Keys keys_of(const std::vector<gw::Variable>& variables) {
  Keys keys;
  for (const gw::Variable& variable : variables) keys.push_back(variable.key());
  return keys;
}

/// A user's layer, with a variable and a layer of its own.
class Gated : public gw::Layer {
 public:
  Gated() : Layer("gated", {}) {}
  gw::Output apply(const gw::Output& x) const override {
    return x + inner_(x) * weight("gate", {}, gw::init::ones());
  }

 private:
  gw::Chain inner_{{gw::Dense(3, {.bias = false}), gw::Dropout(0.5)}, "inner"};
};

const gw::Tensor two_rows = gw::Tensor::of<float>({2, 3}, {1, 2, 3, 5, 6, 7});

}  // namespace

TEST_CASE("a layer that is applied twice uses the same variables") {
  const gw::Graph g;
  const auto x = gw::placeholder(g, "x", {gw::any, 3});
  const gw::Dense dense(2, {.initializer = gw::init::ones()}, "shared");
  const auto first = dense(x);
  const auto second = g.scoped("elsewhere", [&] { return dense(-x); });
  CHECK(keys_of(g.variables()) == Keys{"shared/kernel", "shared/bias"});
  CHECK(dense.variable("bias") == g.variable("shared/bias"));
  auto [a, b] = gw::Session(g).run({{x, two_rows}}, first, second);
  CHECK(a.to_vector<int>() == std::vector{6, 6, 18, 18});
  CHECK(b.to_vector<int>() == std::vector{-6, -6, -18, -18});
}

TEST_CASE("a chain numbers the layers that have no name") {
  const gw::Graph g;
  const gw::DenseOptions plain{.bias = false};
  const gw::Chain chain(
      {gw::Dense(4, plain), gw::relu, gw::Dense(500, plain), gw::Dense(2, plain, "dense_1")});
  chain(gw::placeholder(g, "x", {gw::any, 3}));
  CHECK(keys_of(chain.variables()) ==
        Keys{"chain/dense/kernel", "chain/dense_2/kernel", "chain/dense_1/kernel"});
  chain.variable("dense/kernel").set_trainable(false);
  CHECK(chain.summary() ==
        "Layer      Output      Parameters\n"
        "chain      [?, 2]           3,012\n"
        "  dense    [?, 4]              12\n"
        "  relu     [?, 4]               0\n"
        "  dense_2  [?, 500]         2,000\n"
        "  dense_1  [?, 2]           1,000\n"
        "3,000 of 3,012 parameters are trainable\n");
}

TEST_CASE("a user's layer hands its mode down, and owns the variables of the layers in it") {
  const gw::Graph g;
  const auto x = gw::placeholder(g, "x", {gw::any, 3});
  const Gated gated;
  const bool frozen_first = GENERATE(false, true);
  gated.set_trainable(!frozen_first);
  const auto training = gated(x, Mode::training);
  const auto inference = gated(x, Mode::inference);
  CHECK(gated.variables().size() == 2);
  CHECK(g.trainable_variables().size() == (frozen_first ? 0 : 2));
  gated.set_trainable(frozen_first);
  CHECK(g.trainable_variables().size() == (frozen_first ? 2 : 0));

  gw::Session session(g);
  const auto draw = [&](const gw::Output& y) { return session.run({{x, two_rows}}, y).to_vector<float>(); };
  CHECK(draw(inference) == draw(inference));
  CHECK(draw(training) != draw(inference));
}

TEST_CASE("layers that a function constructs keep their variables") {
  const gw::Graph g;
  const auto x = gw::placeholder(g, "x", {gw::any, 3});
  const gw::Lambda network([](const gw::Output& in) { return gw::Dense(1, {}, "head")(gw::Dense(4)(in)); },
                           "net");
  const auto first = network(x), second = network(x);
  CHECK(keys_of(g.variables()) ==
        Keys{"net/dense/kernel", "net/dense/bias", "net/head/kernel", "net/head/bias"});
  auto [a, b] = gw::Session(g).run({{x, two_rows}}, first, second);
  CHECK(a.to_vector<float>() == b.to_vector<float>());

  const gw::Lambda unnamed([](const gw::Output& in) { return gw::Dense(3)(in) + gw::Dense(3)(in); });
  CHECK_THAT(error_of([&] { unnamed(x); }),
             says("'lambda/dense/kernel' exists already. Give each layer a name"));
}

TEST_CASE("moving statistics reach those of the data with no wiring") {
  const gw::DType dtype = GENERATE(gw::DType::float32, gw::DType::float64);
  const gw::Graph g;
  const auto x = gw::random_normal(g, {512, 2}, {.mean = 2, .stddev = std::sqrt(10.0), .dtype = dtype});
  const gw::BatchNorm norm({.momentum = 0.95});
  const auto step = gw::SGD().minimize(gw::reduce_mean(gw::square(norm(x, Mode::training))));
  gw::Session session(g);
  for (int count = 0; count < 200; ++count) session.run(step);
  CHECK(session.value(norm.variable("moving_mean")).to_vector<double>()[1] == Approx(2).margin(0.1));
  CHECK(session.value(norm.variable("moving_variance")).to_vector<double>()[1] == Approx(10).margin(0.4));
}

TEST_CASE("moving statistics are updated by the step that trains their layer, and by no other") {
  const gw::Graph g;
  const auto x = gw::placeholder(g, "x", {gw::any, 3});
  const auto gain = gw::variable(g, "gain", {}, gw::init::ones());
  const gw::BatchNorm norm({.momentum = 0.5});
  const auto loss = gw::reduce_sum(gw::square(norm(x * gain, Mode::training) - x));
  norm(gw::placeholder(g, "never_fed", {gw::any, 3}), Mode::training);
  const gw::SGD still({.learning_rate = 0});
  const auto other_step = still.minimize(loss, {.variables = std::vector{gain}});
  const auto own_step = still.minimize(loss);

  gw::Session session(g);
  const auto mean = [&] { return session.value(norm.variable("moving_mean")).to_vector<float>(); };
  session.run({{x, two_rows}}, loss, other_step);
  CHECK(mean() == std::vector<float>{0, 0, 0});
  session.run({{x, two_rows}}, own_step);
  CHECK(mean() == std::vector<float>{1.5, 2, 2.5});

  norm.set_trainable(false);
  auto [frozen, inferred] = session.run({{x, two_rows}}, norm(x, Mode::training), norm(x, Mode::inference));
  CHECK(frozen.to_vector<float>() == inferred.to_vector<float>());
  norm.set_trainable(true);
  CHECK_FALSE(norm.variable("moving_mean").trainable());
}

TEST_CASE("layers know their output shapes as the graph is built") {
  const gw::Graph g;
  const auto images = gw::placeholder(g, "images", {gw::any, 8, 6, 3});
  const auto text = gw::placeholder(g, "text", {gw::any, gw::any, 4});
  CHECK(gw::Flatten()(images).shape() == gw::Shape{gw::any, 144});
  CHECK(gw::Reshape({gw::any, 9})(images).shape() == gw::Shape{gw::any, 16, 9});
  CHECK(gw::GlobalAvgPool()(text).shape() == gw::Shape{gw::any, 4});
  CHECK(gw::Dense(5)(images).shape() == gw::Shape{gw::any, 8, 6, 5});
  CHECK(gw::MultiHeadAttention(2, 3)(text).shape() == gw::Shape{gw::any, gw::any, 4});
}

TEST_CASE("mistakes with layers are named, and leave them usable") {
  const gw::Graph g;
  const auto x = gw::placeholder(g, "x", {gw::any, 3});
  const gw::Dense dense(2);
  const auto y = dense(x);
  CHECK_THAT(error_of([&] { dense(y); }),
             says("'dense/kernel' is float32 [3, 2], but this input needs float32 [2, 2]"));
  CHECK_THAT(error_of([&] {
               dense(gw::placeholder(gw::Graph(), "x", {gw::any, 3}));
             }),
             says("in another graph"));
  CHECK_THAT(error_of([&] { dense.variable("weights"); }), says("it has 'kernel', 'bias'"));
  CHECK_THAT(error_of([&] { gw::Dropout(0.5)(x); }), says("pass Mode::training or Mode::inference"));
  CHECK_THAT(error_of([&] { gw::Conv2D(4, 3)(x); }), says("layer 'conv2d' needs images"));
  CHECK_THAT(error_of([&] { gw::Embedding(4, 3)(x); }), says("ids as int32 or int64"));
  CHECK_THAT(error_of([&] { gw::Reshape({2})(x); }), says("rows that fill the shape [2]"));
  CHECK_THAT(error_of([&] {
               gw::LSTM(4, {.unroll = true})(gw::placeholder(g, "s", {2, gw::any, 3}));
             }),
             says("known number of steps"));
  CHECK_THAT(error_of([] { const gw::Dense none(0); }), says("positive number of units"));
  CHECK_THAT(error_of([] { const gw::Dropout all(1); }), says("not 1"));

  CHECK(dense(x).shape() == y.shape());
  CHECK(g.scope_path().empty());
}

TEST_CASE("a layer of layers that a model's function constructs shares its variables in both modes") {
  const bool is_chained = GENERATE(false, true);
  const gw::Model model({4, 6}, [&](const gw::Output& x) {
    const gw::MultiHeadAttention shared(2, 3);
    const gw::Output first = shared(x);
    return first + shared(is_chained ? first : -x);
  });
  CHECK(model.network().variables().size() == 8);
}
