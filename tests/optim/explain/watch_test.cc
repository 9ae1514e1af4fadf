// Watching a training: what it says of broken ones, and that it leaves sound ones alone.
#include "models.h"

namespace {

const gw::FitOptions watching{.epochs = 4, .verbose = false, .watch = true, .watch_every = 5};

/// The warnings of a watched training of these layers and a last one.
std::vector<std::string> warnings_of(std::vector<gw::AnyLayer> layers, const gw::Optimizer& optimizer) {
  layers.emplace_back(gw::Dense(2, {}, "head"));
  gw::Sequential model({2}, layers);
  model.compile(optimizer, gw::loss::sparse_categorical_cross_entropy());
  CapturedWarnings warnings;
  model.fit(points(160), watching);
  return warnings.messages;
}

std::string only(const std::vector<std::string>& warnings) {
  CAPTURE(warnings);
  REQUIRE(warnings.size() == 1);
  return warnings[0];
}

std::vector<std::string> tags_in(const std::filesystem::path& run) {
  std::vector<std::string> tags;
  const std::vector<gw::summary::Run> runs = gw::summary::read_runs(run);
  for (const auto& [tag, series] : runs.at(0).series) tags.push_back(tag);
  return tags;
}

}  // namespace

TEST_CASE("a watch names the layer that is dead, detached, saturated, exploding or starved") {
  const auto shifted = [](const gw::Output& x) { return gw::relu(x - 100); };
  CHECK_THAT(only(warnings_of({gw::Dense(8), gw::tanh, gw::Dense(8), shifted}, gw::SGD())),
             says("step 1: layer 'sequential/dense_1' is dead: 100% of its ReLUs"));
  CHECK_THAT(
      only(warnings_of({gw::Dense(8), gw::Dense(8), gw::stop_gradient}, gw::SGD())),
      says("layer 'sequential/dense' gets no gradient") && says("same holds for 'sequential/dense_1'"));
  const gw::Initializer huge = gw::init::normal(500);
  CHECK_THAT(only(warnings_of({gw::Dense(8, {.activation = gw::tanh, .initializer = huge})}, gw::SGD())),
             says("layer 'sequential/dense' is saturated"));
  CHECK_THAT(only(warnings_of(
                 {gw::Dense(8), gw::Dense(8, {.initializer = huge}), gw::Dense(8, {.initializer = huge})},
                 gw::SGD({.learning_rate = 1e-15}))),
             says("layer 'sequential/dense_1' explodes"));
  CHECK_THAT(only(warnings_of({gw::Dense(8), [](const gw::Output& x) { return 1 + x * 1e-9; }}, gw::SGD())),
             says("step 5: layer 'sequential/dense' gets next to no gradient"));
}

TEST_CASE("a watch tells that the rate is too high") {
  const std::vector<std::string> warnings =
      warnings_of({gw::Dense(32), gw::relu}, gw::Adam({.learning_rate = 5}));
  REQUIRE(!warnings.empty());
  CHECK_THAT(warnings[0], says("step 1: ") && says("the learning rate is too high"));
}

TEST_CASE("a watch is silent on sound trainings") {
  const gw::DenseOptions from_zero{.initializer = gw::init::zeros()};
  const gw::DenseOptions tiny{.initializer = gw::init::normal(1e-4)};
  const gw::Dense frozen(8);
  frozen.set_trainable(false);
  const gw::Adam adam({.learning_rate = 0.01});
  CHECK(warnings_of({gw::Dense(32), gw::relu, gw::Dense(32), gw::tanh}, adam).empty());
  CHECK(warnings_of({gw::Dense(8), gw::BatchNorm(), gw::relu, gw::Dense(8, from_zero)}, adam).empty());
  CHECK(warnings_of({gw::Dense(8, tiny)}, adam).empty());
  CHECK(warnings_of({frozen, gw::Reshape({4, 2}), gw::LSTM(4)}, adam).empty());

  CapturedWarnings warnings;
  gw::Sequential far({1}, {gw::Dense(1)});
  far.compile(gw::SGD({.learning_rate = 0.1}), gw::loss::mean_squared_error());
  far.fit(pairs({1, 2}, {1e6, 2e6}), {.epochs = 20, .verbose = false, .watch = true, .watch_every = 1});
  CHECK(warnings.messages.empty());
}

TEST_CASE("a watched fit has the same bits, and logs each layer") {
  const TempFolder folder;
  gw::Model plain = classifier(), watched = classifier();
  plain.fit(points(100), {.epochs = 3, .verbose = false});
  watched.fit(points(100),
              {.epochs = 3, .logdir = folder.path(), .verbose = false, .watch = true, .watch_every = 4});
  CHECK(values_of(watched, watched.graph().variables()) == values_of(plain, plain.graph().variables()));

  const std::vector<gw::summary::Run> runs = gw::summary::read_runs(folder.path() / "train");
  for (const char* tag : {"weights/1_sequential/batch_norm/gamma", "gradients/2_sequential/dense/kernel",
                          "activations/3_sequential/dense_1", "dead_units/2_sequential/dense",
                          "update_ratio/2_sequential/dense", "all_layers/largest_update_ratio"}) {
    CAPTURE(tag, tags_in(folder.path() / "train"));
    std::vector<int64_t> steps;
    for (const auto& point : runs.at(0).series.at(tag).points) steps.push_back(point.step);
    CHECK(steps == std::vector<int64_t>{1, 4, 8, 10, 12});
  }
}

TEST_CASE("a watch measures a hand-written loop, whose variables have no scopes") {
  const TempFolder folder;
  const gw::Graph g;
  const gw::Output x = gw::placeholder(g, "x", {gw::any, 1});
  const auto weights = [&](const char* name, const gw::Shape& shape, const Reals& values) {
    return gw::variable(g, name, shape, gw::init::values(gw::Tensor::of(shape, values)));
  };
  const gw::Variable first = weights("first", {1, 4}, {1, 1, 1, -1}),
                     bias = weights("bias", {4}, {0, 0, 0, 0});
  const gw::Variable second = weights("second", {4, 1}, {2, 2, 2, 2});
  const gw::Output loss = gw::reduce_mean(gw::matmul(gw::relu(gw::matmul(x, first) + bias), second));
  const gw::Node train = gw::SGD({.learning_rate = 0.5}).minimize(loss);
  const gw::Feeds feeds{{x, gw::Tensor::of({16, 1}, Reals(16, 1))}};

  gw::Session session(g);
  gw::summary::Writer writer(folder.path());
  gw::Watch watch(writer);
  CHECK(session.run(feeds, loss, train, gw::RunOptions{.watch = &watch}).item<float>() == 6);
  writer.flush();
  const std::vector<gw::summary::Run> runs = gw::summary::read_runs(folder.path());
  CHECK(runs.at(0).series.at("dead_units/1_first").points.at(0).value == 0.25);
  // Three of its four weights of 2 move by 0.5.
  CHECK(runs.at(0).series.at("update_ratio/2_second").points.at(0).value == Approx(std::sqrt(0.75) / 4));
  CHECK_THAT(error_of([&] { session.run(feeds, loss, gw::RunOptions{.watch = &watch}); }),
             says("no training step to watch"));
}

TEST_CASE("a watch follows the step and not a fetched gradient, and keeps two trainings apart") {
  const TempFolder folder;
  const gw::Graph g;
  const gw::Output x = gw::placeholder(g, "x", {gw::any, 2});
  const gw::Dense first(2, {}, "first"), second(1, {}, "second");
  const gw::Output y = gw::reduce_mean(second(first(x)));
  const gw::Node train = gw::SGD().minimize(y), oppose = gw::SGD().minimize(-y);
  const gw::Output slope = gw::gradient(y, second.variables().at(0));
  const gw::Feeds feeds{{x, gw::Tensor::of({1, 2}, Reals{1, 2})}};

  gw::Session session(g);
  gw::summary::Writer writer(folder.path());
  gw::Watch watch(writer, {.every = 1});
  const CapturedWarnings ignored;
  session.run(feeds, slope, train, gw::RunOptions{.watch = &watch});
  session.run(feeds, train, gw::RunOptions{.watch = &watch});
  session.run(feeds, oppose, gw::RunOptions{.watch = &watch});
  writer.flush();
  const std::vector<gw::summary::Run> runs = gw::summary::read_runs(folder.path());
  CHECK(runs.at(0).series.at("update_ratio/1_first").points.size() == 2);
  CHECK(runs.at(0).series.at("all_layers/largest_update_ratio").points.size() == 2);
  CHECK(runs.at(0).series.at("update_ratio_2/1_first").points.size() == 1);
  CHECK(runs.at(0).series.at("all_layers_2/largest_update_ratio").points.size() == 1);
}

TEST_CASE("a watch counts the dead channels of images that have them first") {
  const TempFolder folder;
  const gw::Graph g;
  const gw::Output x = gw::placeholder(g, "x", {gw::any, 3, 3, 1});
  const gw::Variable filter = gw::variable(
      g, "filter", {1, 1, 1, 4}, gw::init::values(gw::Tensor::of({1, 1, 1, 4}, Reals{-1, 1, -1, -1})));
  const gw::Output hidden = gw::relu(gw::transpose(gw::conv2d(x, filter), {0, 3, 1, 2}));
  const gw::Node train = gw::SGD().minimize(gw::reduce_mean(gw::Dense(1)(gw::reshape(hidden, {-1, 36}))));

  gw::summary::Writer writer(folder.path());
  gw::Watch watch(writer);
  gw::Session(g).run({{x, gw::Tensor::of({16, 3, 3, 1}, Reals(144, 1))}}, train,
                     gw::RunOptions{.watch = &watch});
  writer.flush();
  CHECK(gw::summary::read_runs(folder.path()).at(0).series.at("dead_units/1_filter").points.at(0).value ==
        0.75);
}

TEST_CASE("a watch traces a loss that is not finite, and takes back what its look writes") {
  const gw::Graph g;
  const gw::Variable w = gw::variable(g, "w", {}, gw::init::zeros());
  const gw::Variable runs = gw::variable(g, "runs", {}, gw::init::zeros(), {.trainable = false});
  const gw::Node train = gw::SGD().minimize(gw::log(w) * gw::assign_add(runs, 1));
  gw::Session session(g);
  gw::Watch watch;
  CapturedWarnings warnings;
  session.run(train, gw::RunOptions{.watch = &watch});
  CHECK(session.value(runs).item<float>() == 1);
  CHECK_THAT(only(warnings.messages), says("The first node to go wrong is Log 'Log'"));
}
