#include <gradweave/gradweave.h>

#include "files.h"

namespace {

std::vector<std::string> keys_of(const std::vector<gw::Variable>& variables) {
  std::vector<std::string> keys;
  for (const gw::Variable& variable : variables) keys.push_back(variable.key());
  std::ranges::sort(keys);
  return keys;
}

gw::Tensor some_rows(const gw::Shape& shape) {
  const gw::Graph g;
  return gw::Session(g).run(gw::random_normal(g, shape));
}

}  // namespace

TEST_CASE("thawing a frozen model gives back its parameters, and not its statistics, masks or scalings") {
  const auto scaled = [](const gw::Output& x) {
    return x * gw::constant(x.graph(), vector_of({1, 2, 3, 4}));
  };
  const gw::Sequential model(
      {6, 4}, {scaled, gw::Dense(8), gw::BatchNorm(), gw::MultiHeadAttention(2, 4, {.causal = true}),
               gw::LayerNorm(), gw::LSTM(3), gw::Dense(2)});
  const TempFolder folder;
  gw::export_graph(model.freeze(), folder / "model.pb");
  const gw::Graph thawed = gw::import_graph(folder / "model.pb", {.trainable = true});
  CHECK(keys_of(thawed.trainable_variables()) == keys_of(model.graph().trainable_variables()));
  const gw::Tensor rows = some_rows({3, 6, 4});
  const gw::Tensor result =
      gw::Session(thawed).run({{thawed.inputs()[0].tensor, rows}}, thawed.outputs()[0].tensor);
  CHECK(result.to_vector<float>() == model.predict(rows).to_vector<float>());
}

TEST_CASE("a frozen model takes another's weights with their statistics, which a restore warns of") {
  const TempFolder folder;
  const auto network = [](int64_t width) {
    return gw::Sequential({4}, {gw::Dense(width), gw::BatchNorm(), gw::Dense(2)});
  };
  gw::Sequential model = network(3);
  gw::export_graph(model.freeze(), folder / "model.pb");
  const gw::Tensor rows = some_rows({8, 4});
  model.compile(gw::Adam(), gw::loss::mean_squared_error());
  model.fit({{"x", rows}, {"y", some_rows({8, 2})}}, {.verbose = false});
  model.save_weights(folder / "tuned");
  const auto with = [&](const char* weights) {
    return gw::import_graph(folder / "model.pb", {.weights = folder / weights});
  };
  CHECK(gw::Model::from_frozen(with("tuned")).predict(rows).to_vector<float>() ==
        gw::Model::from_frozen(model.freeze()).predict(rows).to_vector<float>());

  network(5).save_weights(folder / "wider");
  CHECK_THAT(error_of([&] { with("wider"); }), says("[4, 3] in the model, but float32 [4, 5]"));
  gw::Sequential({4}, {gw::Dense(3)}).save_weights(folder / "shorter");
  CHECK_THAT(error_of([&] { with("shorter"); }), says("lacks the weight 'sequential/"));

  gw::Session thawed(gw::import_graph(folder / "model.pb", {.trainable = true}));
  const CapturedWarnings warnings;
  gw::restore(thawed, gw::Checkpoint(folder / "tuned"));
  REQUIRE(warnings.messages.size() == 1);
  CHECK_THAT(warnings.messages[0], says("batch_norm/moving_") && says("is a constant"));
}

TEST_CASE("a pretrained layer stays as it is while it is frozen, and trains once it is thawed") {
  const TempFolder folder;
  const fs::path path = folder / GENERATE(std::string("model.pb"), std::string("model.onnx"));
  const gw::Sequential original({5, 5, 2}, {gw::Conv2D(4, 3), gw::relu, gw::Flatten(), gw::Dense(6)});
  gw::export_graph(original.freeze(), path);
  const gw::Pretrained backbone(path);
  const gw::Dataset data{{"x", some_rows({32, 5, 5, 2})}, {"y", some_rows({32, 1})}};
  backbone.set_trainable(false);
  gw::Sequential model({5, 5, 2}, {backbone, gw::Dense(1)});
  REQUIRE(backbone.variables().size() == 4);
  const auto changed_after_fit = [&] {
    std::vector<gw::Tensor> before;
    for (const gw::Variable& variable : backbone.variables())
      before.push_back(model.session().value(variable));
    model.compile(gw::Adam(), gw::loss::mean_squared_error());
    model.fit(data, {.verbose = false});
    size_t place = 0;
    return std::ranges::count_if(backbone.variables(), [&](const gw::Variable& variable) {
      return model.session().value(variable).to_vector<float>() != before[place++].to_vector<float>();
    });
  };
  CHECK(changed_after_fit() == 0);
  backbone.set_trainable(true);
  {
    const CapturedWarnings warnings;
    model.fit(data, {.verbose = false});
    CHECK_THAT(warnings.messages.at(0), says("thawed since compile()"));
  }
  CHECK(changed_after_fit() == 4);
  CHECK_THAT(error_of([&] {
               gw::Sequential({2, 5, 5}, {gw::Pretrained(original.freeze())});
             }),
             says("float32 [?, 5, 5, 2], but it was given") && says("{0, 2, 3, 1}"));
  const gw::Sequential headless({5, 5, 2}, {gw::Pretrained(path, {.include_top = false})});
  CHECK(headless.output().shape() == gw::Shape{gw::any, 100});
}

TEST_CASE("a pretrained layer frees a fixed batch size, and knows the width that a reshape hides") {
  const int64_t batch = GENERATE(int64_t{gw::any}, int64_t{1});
  const gw::Graph g;
  const gw::Output x = gw::placeholder(g, "x", {batch, 2, 3});
  gw::identity(gw::tanh(gw::reshape(x, {gw::dim(x, 0), -1}), "flat") * 2, "out");
  const gw::Sequential model({2, 3}, {gw::Pretrained(g, {.output = "flat"}), gw::Dense(4)});
  CHECK(model.predict(some_rows({5, 2, 3})).shape() == gw::Shape{5, 4});
  CHECK(gw::Pretrained(g, {.output = "flat"})(gw::fill(gw::Graph(), {8, 2, 3}, 1)).shape() ==
        gw::Shape{8, 6});
}

TEST_CASE("what ONNX cannot express is refused by name, and no file is left") {
  const TempFolder folder;
  const gw::Graph g;
  const gw::Output x = gw::placeholder(g, "x", {4});
  const gw::Output products =
      g.add(gw::builtin_op("Cumprod"), {x, gw::constant(g, gw::Tensor::scalar(0))}, {}, "products").output();
  gw::add(products, gw::variable(g, "v", {4}, gw::init::ones()));
  CHECK_THAT(error_of([&] { gw::export_graph(g, folder / "model.onnx"); }),
             says("Cumprod 'products'") && says("VariableV2 'v': freeze the graph first"));
  CHECK(files_in(folder / "").empty());
}

TEST_CASE("a SavedModel's variables have their values and can be trained on, also as a layer") {
  const fs::path path = fs::path(GRADWEAVE_FIXTURES) / "tensorflow/functions";
  const gw::Graph model = gw::import_graph(path);
  CHECK(keys_of(model.variables()) == std::vector<std::string>{"shift", "w"});
  CHECK(keys_of(model.trainable_variables()) == std::vector<std::string>{"w"});
  // Twice x w + shift, with w = [[1, 2], [3, -4]] and shift = [0.5, 0.25].
  const gw::Tensor x = gw::Tensor::of<float>({1, 2}, {1, 0});
  gw::Session session(model);
  CHECK(session.run({{model.tensor("x"), x}}, model.tensor("y")).to_vector<float>() == Floats{8.75, -5.75});
  session.run({{model.tensor("x"), x}},
              gw::SGD({.learning_rate = 0.25}).minimize(gw::reduce_sum(model.tensor("y"))));
  CHECK(session.value(model.variable("w")).to_vector<float>() == Floats{-0.125, 1.875, 2.4375, -4.5625});
  CHECK(gw::Sequential({2}, {gw::Pretrained(path)}).predict(x).to_vector<float>() == Floats{8.75, -5.75});
}
