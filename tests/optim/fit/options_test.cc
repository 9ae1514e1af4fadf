#include "models.h"

namespace {

gw::Model with_all_options() {
  gw::Sequential model({2}, {gw::penalized(gw::Dense(8), {.l2 = 0.01}), gw::BatchNorm(), gw::relu,
                             gw::Dropout(0.2), gw::Dense(2)});
  const gw::Output rate = gw::plateau_decay(model.graph(), {.rate = 0.05, .factor = 0.5, .patience = 2});
  model.compile(gw::Adam({.learning_rate = rate}),
                gw::loss::sparse_categorical_cross_entropy({.label_smoothing = 0.1, .class_weights = {1, 2}}),
                {gw::metric::auc(), gw::metric::f1()}, {.accumulate = 2, .average_weights = 0.7});
  return model;
}

}  // namespace

TEST_CASE("accumulated batches take the steps of one large batch") {
  const auto trained = [](int64_t batch_size, int64_t accumulate) {
    gw::Sequential model({2}, {gw::Dense(4), gw::tanh, gw::Dense(2)});
    model.compile(gw::SGD({.learning_rate = 0.1, .momentum = 0.9}),
                  gw::loss::sparse_categorical_cross_entropy(), {},
                  {.clip_norm = 0.5, .accumulate = accumulate});
    const gw::History history =
        model.fit(points(41), {.epochs = 2, .batch_size = batch_size, .verbose = false});
    Reals results = weights_of(model);
    results.push_back(static_cast<float>(history.epochs[1].at("loss")));
    results.push_back(model.session().value(model.global_step()).item<float>());
    return results;
  };
  const Reals large = trained(12, 1), small = trained(4, 3);
  for (size_t index = 0; index < large.size(); ++index)
    CHECK(small[index] == Approx(large[index]).margin(1e-5));
  CHECK(small.back() == 8);
}

TEST_CASE("a step that fails in its second batch leaves nothing of its first") {
  gw::Model model = line(0);
  model.compile(gw::SGD({.learning_rate = 0.25}), gw::loss::mean_squared_error(), {}, {.accumulate = 2});
  const gw::FitOptions one_by_one{.batch_size = 1, .shuffle = false, .verbose = false};
  CHECK_THAT(error_of([&] { model.fit(pairs({1, NAN}, {100, 1}), one_by_one); }), says("step 1: row 1 "));
  model.fit(pairs({1, 1}, {1, 3}), one_by_one);
  CHECK(weights_of(model) == Reals{1});
}

TEST_CASE("validation sees the averaged weights, and training goes on from its own") {
  gw::Model model = line(0);
  model.compile(gw::SGD({.learning_rate = 0.25}), gw::loss::mean_squared_error(), {},
                {.average_weights = 0.5});
  const gw::Dataset data = pairs({1}, {8});
  // The weight goes 4, 6, 7, and its average 4, 5, 6.
  const gw::History history = model.fit(data, {.epochs = 3, .validation = data, .verbose = false});
  CHECK(history.epochs[2] == gw::Scores{{"loss", 4}, {"val_loss", 4}});
  CHECK(history.epochs[1].at("val_loss") == 9);
  CHECK(weights_of(model) == Reals{6});
}

TEST_CASE("a callback's score is kept, logged and monitored") {
  const TempFolder folder;
  gw::Model model = line(0.25);
  gw::FitOptions options{.epochs = 9,
                         .logdir = folder.path(),
                         .monitor = "own",
                         .patience = 2,
                         .keep_best = true,
                         .verbose = false};
  CHECK_THAT(error_of([&] { model.fit(pairs({1}, {8}), options); }), says("set 'higher_is_better'"));
  options.higher_is_better = true;
  CHECK_THAT(error_of([&] { line(0).fit(pairs({1}, {8}), options); }), says("has not added it"));
  options.on_epoch = [](gw::FitStatus& status) { status.scores["own"] = status.epoch == 2 ? 5 : 1; };
  const gw::History history = model.fit(pairs({1}, {8}), options);
  CHECK(history.epochs.size() == 4);
  CHECK(history.best_epoch == 1);
  CHECK(weights_of(model) == Reals{6});
  CHECK(gw::summary::read_runs(folder.path())[0].series.at("own").points.size() == 4);
}

TEST_CASE("with every option, a training that is stopped at any step resumes to the same bits") {
  gw::FitOptions options{
      .epochs = 6, .batch_size = 8, .validation = points(20), .monitor = "own", .verbose = false};
  options.higher_is_better = false;
  options.on_epoch = [](gw::FitStatus& status) {
    status.scores["own"] = std::abs(static_cast<double>(status.epoch) - 2);
    if (status.epoch == 3) status.scores["rare"] = 1;
  };
  gw::Model unbroken = with_all_options(), resumed = with_all_options();
  const gw::History expected = unbroken.fit(points(37), options);
  CHECK(expected.epochs[3].at("learning_rate") == Approx(0.05));
  CHECK(expected.epochs[4].at("learning_rate") == Approx(0.025));

  const TempFolder folder;
  options.logdir = folder.path();
  for (const int64_t step : {1, 3, 8, 10, 12, 14}) {
    options.steps = step;
    with_all_options().fit(points(37), options);
  }
  options.steps = 0;
  CHECK(resumed.fit(points(37), options).epochs == expected.epochs);
  CHECK(values_of(resumed, resumed.graph().variables()) == values_of(unbroken, unbroken.graph().variables()));
}

TEST_CASE("options that only fit can run are refused elsewhere, and so are wrong ones") {
  const gw::Graph g;
  const gw::Output loss = gw::square(gw::variable(g, "w", {}, gw::init::ones()));
  CHECK_THAT(error_of([&] { gw::SGD().minimize(loss, {.accumulate = 2}); }),
             says("options of Model::compile"));
  CHECK_THAT(error_of([&] { gw::plateau_decay(g, {.factor = 2}); }), says("a factor between 0 and 1"));
  const auto problem = [](const gw::MinimizeOptions& options) {
    return error_of([&] { line(0).compile(gw::SGD(), gw::loss::huber(), {}, options); });
  };
  CHECK_THAT(problem({.accumulate = 0}), says("at least 1"));
  CHECK_THAT(problem({.average_weights = 1}), says("below 1"));
}
