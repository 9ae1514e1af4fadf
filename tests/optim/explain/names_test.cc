// Functions have their own names in the graph, and keep all that went by the name "lambda".
#include <fstream>

#include "models.h"

namespace {

gw::Output named_network(const gw::Output& x) {
  const gw::Chain body(
      {gw::Dense(4), gw::relu, [](const gw::Output& in) { return gw::Dense(4)(in); }, gw::tanh});
  return gw::Dense(2)(gw::Dropout(0.5)(gw::gelu(body(x), "smooth")));
}

gw::Model compiled(gw::Model model) {
  model.compile(gw::Adam(), gw::loss::sparse_categorical_cross_entropy());
  return model;
}

}  // namespace

TEST_CASE("a function's nodes are found under its name and under 'lambda'") {
  const gw::Model model = compiled({{2}, named_network});
  const gw::Graph g = model.graph();
  CHECK(g.node("lambda/chain/lambda/Relu").name() == "model/chain/relu/Relu");
  CHECK(g.tensor("inference/lambda/chain/lambda_2/Tanh:0").name() == "inference/model/chain/tanh/Tanh:0");
  CHECK(g.contains("train/gradients/lambda/chain/lambda/Relu_grad/ReluGrad"));
  CHECK(g.variable("model/chain/lambda_1/dense/kernel").key() == "lambda/chain/lambda_1/dense/kernel");
  CHECK(g.variables("model/dense") == g.variables("lambda/dense"));
  CHECK(g.nodes("lambda/chain/lambda") == std::vector{g.node("model/chain/relu/Relu")});
  CHECK_THAT(model.summary(), says("\nmodel ") && says("\n    relu "));

  const TempFolder folder;
  gw::export_graph(model.freeze(), folder.path() / "frozen.pb");
  CHECK(gw::import_graph(folder.path() / "frozen.pb").contains("inference/lambda/chain/lambda/Relu"));
}

TEST_CASE("a function model draws the numbers that it drew under the name 'lambda'") {
  const auto network = [](const gw::Output& x) {
    return gw::Dense(2)(gw::Dropout(0.5)(gw::gelu(x, "smooth")));
  };
  gw::Model renamed = compiled({{2}, network}), former = compiled({{2}, gw::Lambda(network, "lambda")});
  REQUIRE(!former.graph().nodes("lambda/dropout").empty());
  REQUIRE(former.graph().nodes("model").empty());
  renamed.fit(points(64), quietly);
  former.fit(points(64), quietly);
  CHECK(weights_of(renamed) == weights_of(former));
}

TEST_CASE("a logged graph comes back with its own nodes and keys") {
  const TempFolder folder;
  const gw::Graph g = compiled({{2}, named_network}).graph();
  gw::summary::Writer(folder.path(), g).flush();
  const gw::Graph logged = gw::import_graph(folder.path());
  CHECK(std::ranges::equal(logged.nodes(), g.nodes(), {}, &gw::Node::name, &gw::Node::name));
}

TEST_CASE("a log without large constants is small, and says why it cannot be run") {
  const TempFolder folder;
  const gw::Graph g;
  gw::reduce_sum(gw::constant(g, gw::Tensor::of({10'000}, Reals(10'000, 1)), "weights"), {}, {}, "sum");
  gw::summary::Writer writer(folder.path(), g, {.large_constants = false});
  CHECK(file_size(writer.path()) < 1000);
  const gw::Graph logged = gw::import_graph(folder.path());
  CHECK(logged.tensor("weights").shape() == gw::Shape{10'000});
  CHECK_THAT(error_of([&] { gw::Session(logged).run(logged.tensor("sum")); }),
             says("ConstantLeftOutOfLog 'weights'"));
}

TEST_CASE("a whole model is drawn without its outer scope, and with its masks in one") {
  const TempFolder folder;
  const gw::Graph g;
  const gw::Output x = gw::placeholder(g, "x", {2});
  g.declare_inputs({{"x", x}});
  g.scoped("net", [&] {
    gw::Output mask = x;
    for (int count = 0; count < 8; ++count) mask = g.scoped("mask", [&] { return -mask; });
    g.scoped("layer", [&] { return mask * gw::constant(g, gw::Tensor::of<float>({2}, {1, 2})); });
  });
  const gw::summary::Writer writer(folder.path(), g);
  std::ifstream file(writer.path(), std::ios::binary);
  const std::string bytes(std::istreambuf_iterator<char>(file), {});
  CHECK(bytes.find("masks_and_sizes/mask_7/Neg") != std::string::npos);
  CHECK(bytes.find("masks_and_sizes/layer") == std::string::npos);
  CHECK(gw::import_graph(folder.path()).node("net/layer/Mul").input(0).name() == "net/mask_7/Neg:0");
}
