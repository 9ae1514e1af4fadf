#include "models.h"

namespace {

/// "twice" is 2 w x, and "minus" is -w x, from w = 1.
gw::Model two_headed() {
  return gw::Model::with_outputs({gw::placeholder(gw::Graph(), "x", {gw::any, 1})},
                                 [](const std::vector<gw::Output>& in) -> std::vector<gw::NamedTensor> {
                                   const auto y =
                                       gw::Dense(1, {.bias = false, .initializer = gw::init::ones()})(in[0]);
                                   return {{"twice", 2 * y}, {"minus", -y}};
                                 });
}

gw::Tensor two_values(float first, float second) { return gw::Tensor::of<float>({2}, {first, second}); }

}  // namespace

TEST_CASE("targets go to the outputs of their names, and else by place") {
  gw::Model model = two_headed();
  const gw::Loss absolute = gw::loss::mean_absolute_error();
  model.compile_outputs(gw::SGD(),
                        {{"twice", absolute}, {.output = "minus", .loss = absolute, .weight = 10}});
  const gw::Tensor x = two_values(1, 2), twice = two_values(3, 5), minus = two_values(2, 1);
  const gw::Scores expected{{"loss", 31}, {"twice_loss", 1}, {"minus_loss", 3}};
  CHECK(model.evaluate({{"minus", minus}, {"unused", x}, {"x", x}, {"twice", twice}}) == expected);
  CHECK(model.evaluate({{"a", x}, {"b", twice}, {"c", minus}}) == expected);
  CHECK(model.evaluate({{"a", x}, {"minus", minus}, {"b", twice}}) == expected);
  CHECK_THAT(error_of([&] { model.evaluate(pairs({1}, {1})); }), says("each of 'x', 'twice', 'minus'"));
}

TEST_CASE("named outputs are predicted, frozen and served by name") {
  const TempFolder folder;
  const gw::Model model = two_headed();
  const std::filesystem::path file = folder / GENERATE("model.pb", "model.onnx");
  gw::export_graph(model.freeze(), file);
  gw::Model served = gw::Model::from_frozen(gw::import_graph(file));
  for (const gw::Model& one : {model, served}) {
    const auto results = one.predict_outputs(pairs({1, 2, 3}, {0, 0, 0}), 2);
    CHECK(results.at("twice").to_vector<float>() == Reals{2, 4, 6});
    CHECK(results.at("minus").to_vector<float>() == Reals{-1, -2, -3});
    CHECK_THAT(error_of([&] { one.predict(two_values(1, 2)); }), says("call predict_outputs()"));
  }
  CHECK_THAT(error_of([&] { served.compile(gw::SGD(), gw::loss::huber()); }), says("only predicts"));
  CHECK_THAT(error_of([&] { served.save_weights(folder / "weights"); }), says("only predicts"));
}

TEST_CASE("a frozen model is evaluated once it has a loss, and a graph with variables is not taken for one") {
  gw::Sequential model({1}, {gw::Dense(1, {.initializer = gw::init::constant(2)})});
  const gw::Dataset data{{"x", gw::Tensor::of<float>({2, 1}, {1, 2})},
                         {"y", gw::Tensor::of<float>({2}, {2, 7})}};
  const gw::Graph frozen = model.freeze();
  for (gw::Model one : {gw::Model(model), gw::Model::from_frozen(frozen)}) {
    one.compile(gw::loss::mean_squared_error(), {gw::metric::mean_absolute_error()});
    CHECK(one.evaluate(data) == gw::Scores{{"loss", 4.5}, {gw::metric::mean_absolute_error().name, 1.5}});
    CHECK_THAT(error_of([&] { one.fit(data); }), says("needs an optimizer") || says("Pretrained"));
  }
  CHECK((frozen.inputs().size() == 1 && frozen.outputs().size() == 1));
  CHECK_THAT(error_of([&] { gw::Model::from_frozen(model.graph()); }), says("freeze it first"));
}

TEST_CASE("a column of the wrong shape gets the remedy that fits") {
  const auto problem = [](const gw::Shape& wanted, const gw::Shape& given) {
    const gw::Graph g;
    gw::relu(gw::placeholder(g, "x", wanted));
    return error_of([&] { gw::Model::from_frozen(g).predict(gw::Tensor(gw::DType::float32, given)); });
  };
  CHECK_THAT(problem({gw::any, 3, 8, 6}, {2, 8, 6, 3}), says("{0, 3, 1, 2}"));
  CHECK_THAT(problem({gw::any, 8, 6, 3}, {2, 3, 8, 6}), says("{0, 2, 3, 1}"));
  CHECK_THAT(problem({gw::any, 8, 6, 3}, {8, 6, 3}), says("a first axis of size 1"));
  CHECK_THAT(problem({1, 5}, {4, 5}), says("give the batch size 1"));
  gw::Sequential model({1}, {gw::Dense(3)});
  model.compile(gw::loss::categorical_cross_entropy());
  const gw::Tensor two(gw::DType::float32, {2});
  CHECK_THAT(error_of([&] { model.evaluate({{"x", two}, {"y", two}}); }), says("take sparse_categorical"));
}

TEST_CASE("rows are weighted by a column, which only training must have") {
  gw::Model model = two_headed();
  model.compile_outputs(gw::SGD(), {{.output = "minus",
                                     .loss = gw::loss::mean_squared_error(),
                                     .metrics = {gw::metric::mean_absolute_error()},
                                     .row_weights = "w"}});
  const auto weighted = [](float second) {
    return gw::Dataset{{"w", two_values(3, second)}, {"a", two_values(1, 3)}, {"b", two_values(0, 0)}};
  };
  CHECK(model.evaluate(weighted(1), 1) == gw::Scores{{"loss", 6}, {"mean_absolute_error", 1.5}});
  CHECK(model.evaluate(pairs({1, 3}, {0, 0})) == gw::Scores{{"loss", 5}, {"mean_absolute_error", 2}});
  CHECK(model.predict_outputs(weighted(1)).at("minus").to_vector<float>() == Reals{-1, -3});
  CHECK_THAT(error_of([&] { model.fit(pairs({1}, {0})); }), says("no column 'w' for the weights"));
  CHECK_THAT(error_of([&] { model.fit(weighted(-1)); }),
             says("row 1 ") && says("a weight is a number from 0 up"));
}

TEST_CASE("an output whose targets are all ignored adds nothing to the loss") {
  gw::Model model = two_headed();
  model.compile_outputs(gw::SGD(), {{"twice", gw::loss::binary_cross_entropy({.ignored_label = -1})},
                                    {"minus", gw::loss::mean_squared_error()}});
  const gw::Dataset data{{"x", two_values(1, 3)}, {"twice", two_values(-1, -1)}, {"minus", two_values(0, 0)}};
  CHECK(model.evaluate(data) == gw::Scores{{"loss", 5}, {"twice_loss", 0}, {"minus_loss", 5}});
}

TEST_CASE("a model can be trained by its layers' losses alone") {
  gw::Model model = through({1}, [](const gw::Output& y) {
    gw::add_loss(gw::square(y - 3));
    return y;
  });
  model.compile_outputs(gw::SGD({.learning_rate = 0.25}), {});
  const gw::Dataset data{{"x", two_values(1, 1)}};
  CHECK(model.fit(data, quietly).epochs[0].at("loss") == 4);
  CHECK(model.evaluate(data).at("loss") == 1);
}

TEST_CASE("mistakes with outputs are named") {
  const gw::Loss loss = gw::loss::huber();
  const auto problem = [](const std::vector<gw::Objective>& objectives) {
    return error_of([&] { two_headed().compile_outputs(gw::SGD(), objectives); });
  };
  CHECK_THAT(problem({{.loss = loss}}), says("the outputs 'twice', 'minus'; say which"));
  CHECK_THAT(problem({{"thrice", loss}}), says("no output 'thrice'"));
  CHECK_THAT(problem({{"twice", loss}, {"twice", loss}}), says("two objectives"));
  CHECK_THAT(problem({}), says("nothing to train for"));
  CHECK_THAT(error_of([] {
               gw::Model::with_outputs({gw::placeholder(gw::Graph(), "x", {gw::any})}, [](const auto& in) {
                 return std::vector<gw::NamedTensor>{{"x", -in[0]}};
               });
             }),
             says("the name 'x' is taken"));
}
