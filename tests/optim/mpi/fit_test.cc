#include "ranks.h"

namespace {

gw::Model compiled(gw::Model model, const gw::World& world) {
  model.compile(gw::data_parallel(gw::Adam({.learning_rate = 0.01}), world),
                gw::loss::sparse_categorical_cross_entropy(), {gw::metric::accuracy()});
  return model;
}

gw::Model plain_model(const gw::World& world, uint64_t seed = 0) {
  return compiled(
      gw::Sequential({4}, {gw::Dense(8), gw::LayerNorm(), gw::relu, gw::Dense(3)}, {.seed = seed}), world);
}

gw::Model noisy_model(const gw::World& world) {
  return compiled(gw::Sequential({4}, {gw::Dense(8), gw::BatchNorm(), gw::Dropout(0.3), gw::Dense(3)}),
                  world);
}

std::vector<double> scores_of(const std::vector<gw::Scores>& epochs) {
  std::vector<double> values;
  for (const gw::Scores& scores : epochs) {
    for (const auto& [name, value] : scores) values.push_back(value);
  }
  return values;
}

}  // namespace

TEST_CASE("fit and evaluate give the scores and weights of one process") {
  const gw::World world = all_ranks();
  const int64_t batch_size = GENERATE(1, 7, 12);
  const auto fit = [&](gw::Model& model) {
    std::vector<double> values;
    const gw::History history =
        model.fit(points(37), {.epochs = 2,
                               .batch_size = batch_size,
                               .validation = points(13),
                               .prefetch = 1,
                               .verbose = false,
                               .on_step = [&](gw::FitStatus& status) { values.push_back(status.loss); }});
    for (const double score : scores_of(history.epochs)) values.push_back(score);
    for (const double score : scores_of({model.evaluate(points(11), 5)})) values.push_back(score);
    return values;
  };
  // Only rank 0's seed counts, for the weights and for the order of the rows.
  gw::Model joined = plain_model(world, world.rank()), alone = plain_model(gw::World());
  const std::vector<double> scores = fit(joined);
  CHECK(largest_difference(scores, fit(alone)) < 1e-5);
  CHECK(largest_difference(state_of(joined.session()), state_of(alone.session())) < 1e-5);
  CHECK(ranks_that_differ(world, scores) == 0);
  CHECK(ranks_that_differ(world, state_of(joined.session())) == 0);
}

TEST_CASE("fit with batch norm over all ranks gives the weights of one process") {
  const auto fit = [](const gw::World& world) {
    gw::Model model =
        compiled(gw::Sequential({4}, {gw::SyncBatchNorm(world), gw::tanh, gw::Dense(3)}), world);
    model.fit(points(37), {.epochs = 2, .batch_size = 12, .verbose = false});
    std::vector<double> weights;
    for (const gw::Variable& variable : model.session().graph().trainable_variables())
      std::ranges::copy(model.session().value(variable).to_vector<double>(), std::back_inserter(weights));
    return weights;
  };
  CHECK(largest_difference(fit(all_ranks()), fit(gw::World())) < 1e-5);
}

TEST_CASE("a rank without rows takes its step with any layer") {
  const gw::World world = all_ranks();
  const auto check = [&](const gw::Shape& row_shape,
                         const std::function<std::vector<gw::AnyLayer>()>& layers) {
    gw::Model joined = compiled(gw::Sequential(row_shape, layers()), world);
    gw::Model alone = compiled(gw::Sequential(row_shape, layers()), gw::World());
    const gw::FitOptions one_row{.batch_size = 1, .verbose = false};
    CHECK(largest_difference(scores_of(joined.fit(points(3, row_shape), one_row).epochs),
                             scores_of(alone.fit(points(3, row_shape), one_row).epochs)) < 1e-5);
  };
  check({8, 8, 2}, []() -> std::vector<gw::AnyLayer> {
    return {gw::Conv2D(32, 3), gw::BatchNorm(),     gw::relu,    gw::AvgPool2D(), gw::Conv2D(32, 3),
            gw::Dropout(0.2),  gw::GlobalAvgPool(), gw::Dense(3)};
  });
  check({12}, []() -> std::vector<gw::AnyLayer> {
    return {gw::Reshape({3, 4}), gw::MultiHeadAttention(2, 2), gw::LSTM(4),
            gw::Dense(3, {.activation = gw::softmax})};
  });
}

TEST_CASE("rank 0 alone logs and saves, and all resume from its checkpoint to the same bits") {
  const gw::World world = all_ranks();
  const TempFolder own_folder;
  gw::FitOptions options{
      .epochs = 3, .batch_size = 8, .validation = points(9), .keep_best = true, .verbose = false};
  gw::Model unbroken = noisy_model(world), resumed = noisy_model(world);
  const gw::History expected = unbroken.fit(points(33), options);

  options.logdir = own_folder / "run";
  options.steps = 7;
  noisy_model(world).fit(points(33), options);
  options.steps = 0;
  CHECK(resumed.fit(points(33), options).epochs == expected.epochs);
  CHECK(state_of(resumed.session()) == state_of(unbroken.session()));
  CHECK(ranks_that_differ(world, state_of(resumed.session())) == 0);

  CHECK(resumed.save_weights(own_folder / "weights") == own_folder / "weights/weights-15");
  CHECK(std::filesystem::is_empty(own_folder.path()) == (world.rank() != 0));
  gw::Model loaded = noisy_model(world);
  if (world.rank() == 0) loaded.load_weights(own_folder / "weights");
  CHECK(loaded.evaluate(points(9)) == resumed.evaluate(points(9)));
}

TEST_CASE("a callback that stops one rank stops all") {
  const gw::World world = all_ranks();
  gw::FitOptions options{.epochs = 9, .batch_size = 8, .verbose = false};
  if (world.rank() == 1) options.on_step = [](gw::FitStatus& status) { status.stop = status.step == 3; };
  gw::Model model = plain_model(world);
  model.fit(points(33), options);
  CHECK(model.session().value(model.global_step()).item<int64_t>() == 3);
}

TEST_CASE("a NaN in one rank's rows fails the step on all, and changes nothing") {
  const gw::World world = all_ranks();
  gw::Tensor x = points(6).column("x").clone();
  x.values<float>().back() = NAN;
  gw::Model model = compiled(gw::Sequential({4}, {gw::Dense(3)}), world);
  const std::vector<double> before = state_of(model.session());
  const gw::Dataset data{{"x", x}, {"y", points(6).column("y")}};
  CHECK_THAT(error_of([&] { model.fit(data, {.shuffle = false, .verbose = false}); }),
             says("the loss is not finite"));
  CHECK(state_of(model.session()) == before);
  CHECK(model.fit(points(6), {.verbose = false}).epochs.size() == 1);
}

TEST_CASE("counted metrics, ignored labels, accumulation and a callback's score are those of one process") {
  const gw::World world = all_ranks();
  const int64_t batch_size = GENERATE(1, 7);
  const auto train = [&](const gw::World& ranks) {
    gw::Sequential model({4}, {gw::penalized(gw::Dense(3), {.l2 = 0.01})});
    const gw::Output rate = gw::plateau_decay(model.graph(), {.rate = 0.2, .patience = 1});
    model.compile(
        gw::data_parallel(gw::SGD({.learning_rate = rate}), ranks),
        gw::loss::sparse_categorical_cross_entropy({.ignored_label = 2, .class_weights = {2, 1, 1}}),
        {gw::metric::auc(), gw::metric::iou(), gw::metric::accuracy()},
        {.accumulate = 2, .average_weights = 0.5});
    gw::FitOptions options{
        .epochs = 3, .batch_size = batch_size, .validation = points(13), .monitor = "own", .verbose = false};
    options.higher_is_better = true;
    if (ranks.rank() == 0) options.on_epoch = [](gw::FitStatus& status) { status.scores["own"] = 1; };
    std::vector<double> values = scores_of(model.fit(points(37), options).epochs);
    std::ranges::copy(state_of(model.session()), std::back_inserter(values));
    return values;
  };
  const std::vector<double> joined = train(world);
  CHECK(largest_difference(joined, train(gw::World())) < 1e-5);
  CHECK(ranks_that_differ(world, joined) == 0);
}
