#include "models.h"

TEST_CASE("a fitted model predicts, and freezes into a graph without training in it") {
  gw::Model model = classifier();
  const gw::Dataset test = points(201);
  const gw::History history =
      model.fit(points(2000), {.epochs = 3, .batch_size = 128, .validation = test, .verbose = false});
  REQUIRE(history.epochs.size() == 3);
  CHECK(history.epochs[2].at("loss") < history.epochs[0].at("loss"));
  CHECK(history.epochs[2].at("val_accuracy") > 0.95);
  CHECK(model.session().value(model.global_step()).item<int>() == 48);
  CHECK(values_of(model, {model.network().variable("batch_norm/moving_mean")})[0] == Approx(2).margin(0.3));
  CHECK(values_of(model, {model.network().variable("batch_norm/moving_variance")})[0] ==
        Approx(10).margin(1));

  const TempFolder folder;
  gw::export_graph(model.freeze(), folder / "model.pb");
  const gw::Graph frozen = gw::import_graph(folder / "model.pb");
  for (const gw::Node& node : frozen.nodes()) {
    CHECK_FALSE((node.op().kind == gw::OpKind::random || node.op().kind == gw::OpKind::stateful ||
                 node.op().kind == gw::OpKind::variable));
  }
  const Reals served =
      gw::Session(frozen)
          .run({{frozen.tensor("input"), test.column("x").cast(gw::DType::float32)}}, frozen.tensor("output"))
          .to_vector<float>();
  const Reals predicted = model.predict(test, 50).to_vector<float>();
  REQUIRE(predicted.size() == 402);
  for (size_t index = 0; index < served.size(); ++index)
    REQUIRE(served[index] == Approx(predicted[index]).margin(1e-5));
}

TEST_CASE("scores are exact over a short last batch") {
  gw::Sequential model({2}, {gw::Lambda([](const gw::Output& x) {
                         return x + gw::Dense(2, {.initializer = gw::init::zeros()})(x);
                       })});
  model.compile(gw::SGD({.learning_rate = 0}), gw::loss::sparse_categorical_cross_entropy(),
                {gw::metric::accuracy()});
  const gw::Dataset data{{"x", gw::Tensor::of<float>({7, 2}, {1, 0, 1, 0, 1, 0, 1, 0, 1, 0, 1, 0, 1, 0})},
                         {"y", gw::Tensor::of<uint8_t>({7}, {0, 1, 1, 1, 0, 1, 0})}};
  for (const gw::Scores& scores :
       {model.evaluate(data, 3), model.fit(data, {.batch_size = 3, .verbose = false}).epochs[0]}) {
    CHECK(scores.at("accuracy") == 3.0 / 7);
    CHECK(scores.at("loss") == Approx(std::log(1 + std::exp(1)) - 3.0 / 7));
  }
}

TEST_CASE("a last batch of one row leaves batch norm's statistics finite") {
  gw::Model model = classifier();
  model.fit(points(33), {.verbose = false});
  CHECK(std::isfinite(model.evaluate(points(33)).at("loss")));
}

TEST_CASE("cross-entropy after a softmax or a sigmoid comes from the logits") {
  const auto score = [](const gw::Activation& last, const gw::Loss& loss, const Reals& target) {
    gw::Sequential model(
        {1}, {gw::Dense(2, {.activation = last,
                            .initializer = gw::init::values(gw::Tensor::of<float>({1, 2}, {-200, 200}))})});
    model.compile(gw::SGD(), loss, {gw::metric::accuracy()});
    return model.evaluate(
        {{"x", gw::Tensor::of<float>({1}, {1})}, {"y", gw::Tensor::of({1, target.size()}, target)}});
  };
  const gw::Scores wrong{{"loss", 400}, {"accuracy", 0}};
  CHECK(score(gw::softmax, gw::loss::sparse_categorical_cross_entropy(), {0}) == wrong);
  CHECK(score({}, gw::loss::sparse_categorical_cross_entropy(), {0}) == wrong);
  CHECK(score(gw::softmax, gw::loss::categorical_cross_entropy(), {1, 0}) == wrong);
  CHECK(score(gw::sigmoid, gw::loss::binary_cross_entropy(), {1, 1}) ==
        gw::Scores{{"loss", 100}, {"accuracy", 0.5}});
  CHECK(score({}, gw::loss::binary_cross_entropy(), {1, 1}).at("loss") == 100);
  CHECK(score({}, gw::loss::mean_absolute_error(), {0, 100}).at("loss") == 150);
  CHECK(score({}, gw::loss::huber(), {0, 100}).at("loss") == 149.5);
  CHECK_THAT(error_of([&] {
               score(gw::sigmoid, gw::loss::categorical_cross_entropy(), {1, 0});
             }),
             says("not in a Sigmoid"));
}

TEST_CASE("a fit that is stopped and resumed ends with the same bits, history and curves") {
  const int64_t stop = GENERATE(3, 7, 10);
  const TempFolder folder;
  gw::FitOptions options{
      .epochs = 3, .batch_size = 16, .validation = points(20), .keep_best = true, .verbose = false};
  gw::Model whole = classifier();
  const gw::History expected = whole.fit(points(100), options);

  options.logdir = folder.path();
  options.on_step = [&](gw::FitStatus& status) { status.stop = status.step == stop; };
  CHECK(std::ssize(classifier().fit(points(100), options).epochs) == stop / 7);
  options.prefetch = 2;
  gw::Model resumed = classifier();
  CHECK(resumed.fit(points(100), options).epochs == expected.epochs);
  CHECK(values_of(resumed, resumed.graph().variables()) == values_of(whole, whole.graph().variables()));

  gw::Model finished = classifier();
  CHECK(finished.fit(points(100), options).epochs == expected.epochs);
  CHECK(weights_of(finished) == weights_of(whole));
  const std::vector<gw::summary::Run> runs = gw::summary::read_runs(folder.path());
  REQUIRE(runs.size() == 2);
  CHECK(runs[0].name == "train");
  REQUIRE(runs[1].series.at("loss").points.size() == 3);
  CHECK(runs[1].series.at("loss").points[2].step == 21);
  CHECK(runs[1].series.at("loss").points[2].value == Approx(expected.epochs[2].at("val_loss")));
}

TEST_CASE("early stopping waits for its patience, and the best weights are kept") {
  // Each epoch halves the way to w = 1, and so passes the validation's 0.75 in the second.
  gw::Model model = line(0.25);
  const bool keep_best = GENERATE(false, true);
  std::vector<int64_t> seen;
  const gw::History history =
      model.fit(pairs({1}, {1}), {.epochs = 100,
                                  .validation = pairs({1}, {0.75}),
                                  .patience = 2,
                                  .keep_best = keep_best,
                                  .verbose = false,
                                  .on_epoch = [&](gw::FitStatus& status) { seen.push_back(status.epoch); }});
  CHECK(seen == std::vector<int64_t>{1, 2, 3, 4});
  CHECK(history.best_epoch == 1);
  CHECK(weights_of(model)[0] == (keep_best ? 0.75 : 0.9375));
}

TEST_CASE("a loss that is not finite stops the fit before it spoils the weights") {
  gw::Model model = line(0.25);
  const auto fit = [&] {
    model.fit(pairs({1, NAN}, {1, 1}), {.batch_size = 1, .shuffle = false, .verbose = false});
  };
  CHECK_THAT(error_of(fit), says("epoch 1, step 2: ") && says("the loss is not finite"));
  CHECK(weights_of(model)[0] == 0.5);
}

TEST_CASE("saved weights load into a new model, which is then tuned with a layer frozen") {
  const TempFolder folder;
  gw::Model first = classifier(1);
  first.fit(points(64), {.verbose = false});
  const std::filesystem::path saved = first.save_weights(folder.path());
  CHECK_FALSE(gw::Checkpoint(saved).contains("sequential/dense/kernel/Adam"));

  const gw::BatchNorm norm;
  const gw::Dense head(2);
  gw::Sequential second({2}, {norm, gw::Dense(8, {.activation = gw::relu}), head});
  second.load_weights(folder.path());
  CHECK(weights_of(second) == weights_of(first));

  const Reals frozen = values_of(second, norm.variables()), tuned = values_of(second, head.variables());
  norm.set_trainable(false);
  second.compile(gw::SGD(), gw::loss::sparse_categorical_cross_entropy());
  const double before = second.evaluate(points(64)).at("loss");
  CHECK(second.fit(points(64), {.batch_size = 64, .verbose = false}).epochs[0].at("loss") == Approx(before));
  CHECK(values_of(second, norm.variables()) == frozen);
  CHECK(values_of(second, head.variables()) != tuned);
}

TEST_CASE("a model is any function of its inputs") {
  const gw::Graph g;
  const auto id = gw::placeholder(g, "id", {gw::any}, gw::DType::int32),
             size = gw::placeholder(g, "size", {gw::any, 1});
  gw::Model model = gw::Model::from_inputs(
      {id, size}, [](const std::vector<gw::Output>& in) { return gw::Embedding(2, 1)(in[0]) * in[1]; });
  model.compile(gw::SGD({.learning_rate = gw::exponential_decay(model.global_step(), {.rate = 0.1})}),
                gw::loss::mean_squared_error());
  const gw::Dataset data{{"id", gw::Tensor::of<float>({2}, {0, 1})},
                         {"size", gw::Tensor::of<float>({2}, {2, 3})},
                         {"y", gw::Tensor::of<float>({2}, {4, -3})}};
  model.fit(data, {.epochs = 50, .verbose = false});
  CHECK(model.predict(data).to_vector<float>()[0] == Approx(4));
  CHECK(weights_of(model)[1] == Approx(-1));
}

TEST_CASE("a scope's training tensors leave out initializers, slots and inference") {
  const gw::Model model = classifier();
  const auto names = [&](std::string_view scope) {
    std::string all;
    for (const gw::Output& tensor : model.training_tensors(scope)) all += tensor.name() + " ";
    return all;
  };
  CHECK_THAT(names("sequential"), says("sequential/dense/MatMul:0") && says("sequential/dense/kernel:0") &&
                                      says("sequential/dropout/") && !says("Adam") && !says("Initializer") &&
                                      !says("/Assign:"));
  CHECK_THAT(names("sequential/dense/kernel"), says("kernel/Adam_1:0"));
  CHECK_THAT(names(""),
             says("kernel/Adam:0") && says("gradients/") && says("metrics/accuracy/") && !says("inference/"));
}

TEST_CASE("mistakes with a model are named before anything is trained") {
  gw::Model model = classifier();
  const Reals before = weights_of(model);
  const auto problem = [&](const gw::Dataset& data, const gw::FitOptions& options = {}) {
    return error_of([&] { model.fit(data, options); });
  };
  const gw::Tensor x(gw::DType::float32, {2, 2});
  CHECK_THAT(problem(points(4).select({"x"})), says("a column for each of 'input', 'target'"));
  CHECK_THAT(problem(pairs({1}, {1})),
             says("column 'x', for 'input': a batch has the shape [1], but the model takes [?, 2]"));
  CHECK_THAT(problem({{"x", x}, {"y", gw::Tensor::of<float>({2}, {0, 0.5})}}),
             says("it holds 0.5, but the model takes int32"));
  CHECK_THAT(problem({{"x", x}, {"y", gw::Tensor::of<int>({2}, {0, 7})}}),
             says("epoch 1, step 1") && says("7"));
  CHECK_THAT(problem(points(4), {.validation = pairs({1}, {1})}), says("the model takes [?, 2]"));
  CHECK_THAT(problem(points(4), {.monitor = "val_loss"}), says("cannot monitor 'val_loss'"));
  CHECK_THAT(problem(points(4), {.checkpoint_every = 1}), says("needs a 'logdir'"));
  CHECK_THAT(problem(points(4), {.batch_size = 0}), says("at least one row"));
  CHECK(weights_of(model) == before);
  CHECK_THAT(error_of([] { gw::Sequential({2}, {gw::Dense(2)}).evaluate(points(4)); }),
             says("call compile() first"));
  CHECK_THAT(error_of([] { line(1).compile(gw::SGD(), gw::loss::categorical_cross_entropy()); }),
             says("take binary_cross_entropy"));
}
