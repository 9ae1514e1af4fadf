// A model that is compiled again, and a log directory that is used again.
#include "models.h"

namespace {

gw::FitOptions into(const TempFolder& folder, int64_t epochs) {
  return {.epochs = epochs, .logdir = folder.path(), .verbose = false};
}

void recompile(gw::Model& model, const gw::Optimizer& optimizer) {
  model.compile(optimizer, gw::loss::sparse_categorical_cross_entropy(), {gw::metric::accuracy()});
}

}  // namespace

TEST_CASE("a resume takes the slots that were in use, however often either program has compiled") {
  const TempFolder folder;
  const auto twice_compiled = [] {
    gw::Model model = classifier();
    model.fit(points(50), quietly);
    recompile(model, gw::Adam({.learning_rate = 0.02}));
    return model;
  };
  gw::Model whole = twice_compiled();
  whole.fit(points(100), {.epochs = 3, .verbose = false});
  twice_compiled().fit(points(100), into(folder, 1));

  gw::Model resumed = classifier();
  resumed.fit(points(100), into(folder, 2));
  resumed = twice_compiled();
  resumed.fit(points(100), into(folder, 3));
  CHECK(weights_of(resumed) == weights_of(whole));
}

TEST_CASE("a training may change its precision when it resumes") {
  const TempFolder folder;
  // A processor without the instructions says so.
  const CapturedWarnings warnings;
  gw::Model whole = classifier(), resumed = classifier();
  whole.fit(points(100), {.epochs = 3, .verbose = false});
  classifier().fit(points(100), into(folder, 1));
  classifier(0, {.precision = gw::Precision::bfloat16}).fit(points(100), into(folder, 2));
  resumed.fit(points(100), into(folder, 3));

  const Reals expected = weights_of(whole), found = weights_of(resumed);
  CHECK((found == expected) == !warnings.messages.empty());
  for (size_t place = 0; place < found.size(); ++place)
    CHECK(found[place] == Approx(expected[place]).margin(0.01));
}

TEST_CASE("a checkpoint that does not list its slots gives the latest") {
  const TempFolder folder;
  gw::Model first = classifier();
  first.fit(points(50), quietly);
  recompile(first, gw::Adam());
  first.fit(points(100), quietly);
  gw::Saver(first.session(), folder.path())
      .save({.step = 4, .numbers = gw::DataPlace{.epoch = 1}.to_numbers()});
  gw::Model second = classifier();
  second.fit(points(100), into(folder, 1));
  const auto slot = [](const gw::Model& model, const std::string& name) {
    return values_of(model, {model.graph().variable("sequential/dense/kernel/" + name)});
  };
  CHECK(slot(second, "Adam_1") == slot(first, "Adam_3"));
}

TEST_CASE("a finished log directory says so to another training, briefly") {
  const TempFolder folder;
  gw::Model model = classifier();
  recompile(model, gw::SGD());
  model.fit(points(50), into(folder, 2));
  const CapturedWarnings warnings;
  model.fit(points(50), into(folder, 2));
  CHECK(warnings.messages.empty());

  recompile(model, gw::SGD({.learning_rate = 0.5}));
  model.fit(points(50), into(folder, 2));
  REQUIRE(warnings.messages.size() == 1);
  CHECK_THAT(warnings.messages[0], says("trains nothing") && says("new logdir"));

  // The checkpoint does hold slots of Adam, but of one that was not in use.
  const std::string problem = error_of([&] { classifier().fit(points(50), into(folder, 2)); });
  CHECK_THAT(problem, says("another optimizer") && says("load_weights"));
  CHECK(problem.size() < 400);

  gw::Sequential other(
      {2}, std::vector<gw::AnyLayer>{gw::Chain(
               {gw::LayerNorm(), gw::LayerNorm(), gw::LayerNorm(), gw::LayerNorm(), gw::Dense(2)})});
  recompile(other, gw::Adam());
  CHECK_THAT(error_of([&] { other.fit(points(50), into(folder, 2)); }), says("; and 4 more"));
}

TEST_CASE("a schedule that has run its course is a warning, and can begin anew") {
  gw::Model model = line(0);
  const auto train = [&](const gw::Output& rate) {
    const CapturedWarnings warnings;
    model.compile(gw::SGD({.learning_rate = rate}), gw::loss::mean_squared_error());
    model.fit(pairs({1}, {1}), {.epochs = 20, .verbose = false});
    return warnings.messages;
  };
  CHECK(train(gw::cosine_decay(model.global_step(), {.steps = 20})).empty());
  const Reals trained = weights_of(model);
  const std::vector<std::string> messages = train(gw::cosine_decay(model.global_step(), {.steps = 20}));
  REQUIRE(messages.size() == 1);
  CHECK_THAT(messages[0], says("steps_from_now()"));
  CHECK(train(gw::cosine_decay(model.steps_from_now(), {.steps = 20})).empty());
  CHECK(weights_of(model)[0] == Approx(2 * trained[0]).epsilon(0.02));
  CHECK(train(gw::exponential_decay(model.global_step(), {.steps = 10})).size() == 1);
  CHECK(train(gw::cosine_decay(model.global_step(), {.steps = 20, .final_rate = 1e-5})).size() == 1);
  CHECK(train(gw::cosine_decay(model.global_step(), {.steps = 1000})).empty());
}

TEST_CASE("a schedule that began anew goes on in a program that leaves the first training out") {
  const TempFolder folder;
  const auto train = [](int64_t first_epochs, const gw::FitOptions& second) {
    gw::Model model = line(0.01);
    if (first_epochs > 0) model.fit(pairs({1}, {1}), {.epochs = first_epochs, .verbose = false});
    model.compile(
        gw::SGD({.learning_rate = gw::cosine_decay(model.steps_from_now(), {.rate = 0.1, .steps = 10})}),
        gw::loss::mean_squared_error());
    model.fit(pairs({1}, {1}), second);
    return weights_of(model);
  };
  train(4, into(folder, 2));
  CHECK(train(0, into(folder, 5)) == train(4, {.epochs = 5, .verbose = false}));
}

TEST_CASE("a schedule can begin anew in the log directory of the first training") {
  const TempFolder folder;
  gw::Model model = line(0);
  model.fit(pairs({1}, {1}), into(folder, 20));
  model.compile(
      gw::SGD({.learning_rate = gw::cosine_decay(model.steps_from_now(), {.rate = 0.25, .steps = 10})}),
      gw::loss::mean_squared_error());
  model.fit(pairs({1}, {1}), into(folder, 21));
  CHECK(weights_of(model) == Reals{0.5});
}

TEST_CASE("a log directory takes one training at a time") {
  const TempFolder folder;
  gw::FitOptions options = into(folder, 1);
  std::string refusal;
  options.on_step = [&](gw::FitStatus&) {
    refusal = error_of([&] { line(0.1).fit(pairs({1}, {1}), into(folder, 1)); });
  };
  line(0.1).fit(pairs({1}, {1}), options);
  CHECK_THAT(refusal, says("another training is using"));
  CHECK(line(0.1).fit(pairs({1}, {1}), into(folder, 2)).epochs.size() == 2);
}
