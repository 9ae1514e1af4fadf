#include <gradweave/gradweave.h>

#include <cmath>

#include "testing.h"

namespace {

gw::Tensor noise(const gw::Shape& shape, uint64_t seed = 1) {
  const gw::Graph graph({.seed = seed});
  return gw::Session(graph).run(gw::random_normal(graph, shape));
}

gw::Graph frozen(const gw::Output& y) {
  gw::Session session(y.graph());
  return gw::freeze(session, {gw::identity(y, "y")});
}

gw::Output dense(const gw::Output& x, int64_t width, const std::string& name) {
  return gw::matmul(x, gw::constant(x.graph(), noise({x.shape()[-1], width}, std::hash<char>()(name[0]))), {},
                    name);
}

gw::Graph small_resnet() {
  const gw::Graph graph;
  const gw::Output x =
      gw::relu(gw::Conv2D(32, 3, {}, "stem")(gw::placeholder(graph, "x", {gw::any, 8, 8, 3})));
  const gw::Output y = gw::relu(x + gw::Conv2D(32, 3, {}, "body")(x));
  return frozen(
      gw::Dense(40, {}, "head")(gw::reshape(gw::max_pool(gw::Conv2D(32, 3, {}, "last")(y)), {-1, 512})));
}

gw::Tensor outputs_of(const gw::Graph& graph, const gw::Tensor& x, gw::Profile* profile = nullptr) {
  return gw::Session(graph).run({{graph.tensor("x"), x}}, graph.tensor("y"), gw::RunOptions{profile});
}

double distance(const gw::Tensor& found, const gw::Tensor& expected) {
  const gw::Graph graph;
  const gw::Output a = gw::constant(graph, found), b = gw::constant(graph, expected);
  return gw::Session(graph)
      .run(gw::sqrt(gw::reduce_sum(gw::square(a - b)) / gw::reduce_sum(gw::square(b))))
      .item<double>();
}

}  // namespace

TEST_CASE("a quantised model stays on bytes, says how far it moved, and is small in either format") {
  const gw::Graph model = small_resnet();
  const gw::Tensor x = noise({50, 8, 8, 3});
  const int64_t nodes = model.node_count();
  const gw::Quantized result = gw::quantize(model, {{model.tensor("x"), x}});
  CHECK(model.node_count() == nodes);
  CHECK(result.int8_layers.size() == 4);
  REQUIRE(result.movements.size() == 1);
  CHECK(result.movements[0].output == "y");
  CHECK(result.movements[0].distance ==
        Approx(distance(outputs_of(result.graph, x), outputs_of(model, x))).epsilon(1e-3));
  CHECK(result.movements[0].distance < 0.03);

  const TempFolder folder;
  for (const std::string ending : {".pb", ".onnx"}) {
    CAPTURE(ending);
    const auto whole = folder.path() / ("float" + ending), small = folder.path() / ("int8" + ending);
    gw::export_graph(model, whole);
    gw::export_graph(result.graph, small);
    CHECK(std::filesystem::file_size(small) < std::filesystem::file_size(whole) / 3);
    gw::Profile profile;
    CHECK(distance(outputs_of(gw::import_graph(small), x, &profile), outputs_of(result.graph, x)) < 1e-3);
    CHECK_THAT(profile.table(),
               says("IntegerConv+Add+Quantize") && says("IntegerMaxPool") && says("IntegerProduct"));
    CHECK_THAT(error_of([&] {
                 const gw::Graph again = gw::import_graph(small);
                 gw::quantize(again, {{again.tensor("x"), x}});
               }),
               says("nothing to quantise"));
  }
}

TEST_CASE("a layer that does harm stays in float32") {
  const gw::Graph graph;
  const gw::Output hidden = dense(gw::placeholder(graph, "x", {gw::any, 16}), 16, "first");
  // One huge column takes up the range, and the weights ignore it.
  const gw::Output wide = gw::concat({hidden, gw::reduce_sum(hidden, 1, {.keep_dims = true}) * 1e4}, 1);
  const gw::Output weights = gw::pad(gw::constant(graph, noise({16, 16})), {{0, 1}, {}});
  const gw::Graph model = frozen(dense(gw::matmul(wide, weights, {}, "fragile"), 4, "last"));
  const gw::Feeds samples{{model.tensor("x"), noise({64, 16})}};

  const gw::Quantized careful = gw::quantize(model, samples);
  CHECK(careful.float_layers == std::vector<std::string>{"fragile"});
  CHECK(careful.movements[0].distance < 0.05);
  const gw::Quantized reckless = gw::quantize(model, samples, {.tolerance = INFINITY});
  CHECK(reckless.float_layers.empty());
  CHECK(reckless.movements[0].distance > 0.5);

  const CapturedWarnings warnings;
  CHECK(gw::quantize(model, samples, {.tolerance = 0}).int8_layers.empty());
  CHECK_THAT(warnings.messages.at(0), says("all stay in float32"));
}

TEST_CASE("embeddings are quantised, a fixed batch is kept, and a loop is left alone") {
  const gw::Graph graph;
  const gw::Output words = gw::gather(gw::constant(graph, noise({30, 16})),
                                      gw::placeholder(graph, "x", {2, 5}, gw::DType::int32), 0, "table");
  const gw::Graph model = frozen(gw::argmax(dense(gw::GRU(8, {}, "gru")(words), 3, "head")));
  const gw::Output x = model.tensor("x");
  const gw::Quantized result = gw::quantize(
      model, {{x, gw::Tensor::of<int>({4, 5}, {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0})}},
      {.tolerance = 1});
  CHECK(result.int8_layers.front() == "table");
  CHECK(result.int8_layers.back() == "head");
  CHECK(result.movements[0].distance <= 0.25);
  CHECK_THAT(error_of([&] {
               gw::quantize(model, {{x, gw::Tensor(gw::DType::int32, {3, 5})}});
             }),
             says("2 rows at a time"));
}

TEST_CASE("samples that cannot calibrate are refused") {
  const gw::Graph model = small_resnet();
  const auto refusal = [&](const gw::Feeds& samples) {
    return error_of([&] { gw::quantize(model, samples); });
  };
  const gw::Output x = model.tensor("x");
  CHECK_THAT(refusal({}), says("needs samples"));
  CHECK_THAT(refusal({{x, gw::Tensor(gw::DType::float32, {0, 8, 8, 3})}}), says("needs samples"));
  CHECK_THAT(refusal({{small_resnet().tensor("x"), noise({2, 8, 8, 3})}}), says("not of the graph"));
  CHECK_THAT(refusal({{x, noise({2, 8, 8, 4})}}), says("8, 8, 3"));
  for (const float stray : {NAN, INFINITY}) {
    gw::Tensor broken = noise({2, 8, 8, 3});
    broken.values<float>()[5] = stray;
    CHECK_THAT(refusal({{x, broken}}), says("not finite"));
  }
  gw::variable(model, "trained_elsewhere", {}, gw::init::zeros());
  CHECK_THAT(refusal({{x, noise({2, 8, 8, 3})}}), says("quantise what freeze() gives"));
}
