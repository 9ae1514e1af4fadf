// Batch norm's moving statistics mean in inference what the batches' did in training.
#include "models.h"

namespace {

gw::Dataset ramp(float start) {
  Reals x, y;
  for (int row = 0; row < 100; ++row) {
    x.push_back(start + static_cast<float>(row));
    y.push_back(row >= 50 ? 1 : 0);
  }
  return pairs(x, y);
}

gw::Model deep_norms(double momentum = 0.99) {
  gw::Sequential model({1}, {gw::BatchNorm({momentum}), gw::Dense(32), gw::BatchNorm({momentum}), gw::relu,
                             gw::Dense(2, {.activation = gw::softmax})});
  model.compile(gw::Adam({.learning_rate = 0.01}), gw::loss::sparse_categorical_cross_entropy(),
                {gw::metric::accuracy()});
  return model;
}

float first_mean(const gw::Model& model) {
  return values_of(model, {model.network().variable("batch_norm/moving_mean")})[0];
}

}  // namespace

TEST_CASE("evaluate agrees with a short training") {
  const gw::FitOptions options =
      GENERATE(gw::FitOptions{.epochs = 50, .verbose = false}, gw::FitOptions{.epochs = 5, .verbose = false},
               gw::FitOptions{.epochs = 50, .steps = 22, .verbose = false});
  gw::Model model = deep_norms();
  model.fit(ramp(1000), options);
  CHECK(first_mean(model) == Approx(1049.5));
  CHECK(model.evaluate(ramp(1000)).at("accuracy") > 0.9);
}

TEST_CASE("settled statistics are kept for like data, and measured anew for other data") {
  gw::Model model = deep_norms(0.9);
  model.fit(ramp(1000), {.epochs = 50, .batch_size = 25, .verbose = false});
  model.fit(ramp(1000).rows(0, 4), quietly);
  CHECK(first_mean(model) == Approx(1045).margin(3));
  model.fit(ramp(0), quietly);
  CHECK(first_mean(model) == Approx(49.5));
}

TEST_CASE("a batch norm that is left out of the variables to train uses its moving statistics") {
  const gw::Dense head(1);
  gw::Sequential model({1}, {gw::BatchNorm(), head});
  model.compile(gw::SGD({.learning_rate = 0}), gw::loss::mean_squared_error(), {},
                {.variables = head.variables()});
  CHECK(model.fit(ramp(10), quietly).epochs[0].at("loss") == Approx(model.evaluate(ramp(10)).at("loss")));
  CHECK(first_mean(model) == 0);
  CHECK(model.network().variable("batch_norm/gamma").trainable());
}

TEST_CASE("a frozen batch norm's statistics are not trained, even if they are listed") {
  const gw::BatchNorm norm;
  gw::Sequential model({1}, {norm, gw::Dense(1)});
  norm.set_trainable(false);
  model.compile(gw::Adam(), gw::loss::mean_squared_error(), {}, {.variables = model.network().variables()});
  model.fit(ramp(10), quietly);
  CHECK(first_mean(model) == 0);
}

TEST_CASE("gradients that are summed over runs need update_statistics") {
  const gw::Graph g;
  const gw::Output x = gw::placeholder(g, "x", {gw::any, 1});
  const gw::BatchNorm norm({.momentum = 0});
  const gw::Output loss = gw::reduce_mean(gw::square(norm(x, gw::Mode::training)));
  const gw::SGD optimizer;
  std::vector<gw::Gradient> sums = optimizer.compute_gradients(loss);
  std::vector<gw::Node> each_batch;
  for (auto& [variable, value] : sums) {
    const gw::Variable sum =
        gw::variable(g, variable.key() + "_sum", variable.shape(), gw::init::zeros(), {.trainable = false});
    each_batch.push_back(gw::assign_add(sum, value).node());
    value = sum;
  }
  CHECK_THAT(error_of([&] { optimizer.apply_gradients(sums); }),
             says("moving_mean") && says("update_statistics"));
  const gw::Node with_fixed_statistics = optimizer.minimize(gw::reduce_sum(norm(x, gw::Mode::inference)));
  each_batch.push_back(optimizer.update_statistics(loss));
  const gw::Node apply = optimizer.apply_gradients(sums);

  gw::Session session(g);
  const gw::Feeds feeds{{x, gw::Tensor::of<float>({2, 1}, {9, 11})}};
  session.run(feeds, with_fixed_statistics);
  CHECK(session.value(norm.variable("moving_mean")).item<float>() == 0);
  session.run(feeds, each_batch);
  session.run(apply);
  CHECK(session.value(norm.variable("moving_mean")).item<float>() == 10);
}
