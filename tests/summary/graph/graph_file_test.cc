// Export, import of our own files, and freezing.
#include "files.h"

namespace {

struct Model {
  gw::Graph graph;
  gw::Output x = gw::placeholder(graph, "x", {gw::any, 2});
  gw::Output unused = gw::placeholder(graph, "unused", {});
  gw::Variable weights = variable_of(graph, "layer/weights", gw::Tensor::of<float>({2, 2}, {1, -2, 3, 4}));
  gw::Variable count = gw::variable(graph, "count", {}, gw::init::zeros(), {.trainable = false});
  gw::Output out = gw::leaky_relu(gw::matmul(x, weights), 0.25, "out");
  gw::Output tick = gw::assign(count, count + 1, "tick");
  gw::Tensor input = gw::Tensor::of<float>({1, 2}, {1, 0});
};

Floats predict(gw::Session session) {
  const gw::Graph g = session.graph();
  return session.run({{g.tensor("x"), Model().input}}, g.tensor("out")).to_vector<float>();
}

constexpr gw::OpDef own_op{
    .type = "Twice",
    .inputs = "float32",
    .infer = [](const gw::OpContext& context) -> std::vector<gw::TensorInfo> {
      return {{context.dtype(0), context.shape(0)}};
    },
    .prepare = [](const gw::OpContext&) -> gw::Kernel {
      return {[](const gw::Buffers& data) { *data.out<float>() = 2 * *data.in<float>(0); }};
    },
};

}  // namespace

TEST_CASE("a graph comes back from each kind of file, whatever that is called") {
  const TempFolder folder;
  const Model model;
  const std::string name = GENERATE("g.pb", "g.pbtxt", "g.meta");
  export_graph(model.graph, folder / name);
  fs::rename(folder / name, folder / "renamed");
  const gw::Graph g = gw::import_graph(folder / "renamed");
  REQUIRE(g.node_count() == model.graph.node_count());
  for (const gw::Node& node : model.graph.nodes()) {
    CAPTURE(node.name());
    CHECK(g.node(node.name()).type() == node.type());
    CHECK(g.node(node.name()).attrs() == node.attrs());
  }
  CHECK_FALSE(g.variable("count").trainable());

  gw::Session session(g);
  CHECK_THAT(error_of([&] { predict(session); }), says("'layer/weights' has no value"));
  session.run(g.variable("layer/weights").initializer());
  CHECK(predict(session) == Floats{1, -0.5F});
}

TEST_CASE("an imported graph can be extended, differentiated and logged") {
  const TempFolder folder;
  const Model model;
  gw::Saver(gw::Session(model.graph), folder / "saved").save({});
  const gw::Graph g = gw::import_graph(folder / "saved");
  const auto slope = gw::gradient(3 * g.tensor("out"), g.variable("layer/weights"));
  gw::Session session(g);
  restore(session, gw::Checkpoint(folder / "saved"));
  CHECK(session.run({{g.tensor("x"), model.input}}, slope).to_vector<float>() == Floats{3, 0.75F, 0, 0});

  const summary::Writer writer(folder / "logs/train", g);
  for (const fs::path& path : {writer.path(), writer.folder(), folder / "logs"}) {
    CHECK(gw::import_graph(path).node_count() == g.node_count());
  }
  const summary::Writer other(folder / "logs/other", model.graph);
  CHECK_THAT(error_of([&] { gw::import_graph(folder / "logs"); }), says("different graphs"));
  CHECK_THAT(error_of([&] { gw::import_graph(summary::Writer(folder / "bare").path()); }),
             says("has no graph"));
}

TEST_CASE("freezing keeps only what the outputs need, with the session's values") {
  const Model model;
  gw::Session session(model.graph);
  session.set_value(model.weights, gw::Tensor::of<float>({2, 2}, {5, 6, 7, 8}));
  const gw::Graph frozen = freeze(session, {model.out, model.unused});
  Names types;
  for (const gw::Node& node : frozen.nodes()) types.emplace_back(node.type());
  CHECK(types == Names{"Placeholder", "Placeholder", "Const", "Identity", "MatMul", "LeakyRelu"});
  CHECK(frozen.node("layer/weights").type() == "Const");
  CHECK(predict(gw::Session(frozen)) == Floats{5, 6});

  CHECK(gw::variables_needed_by({model.out.node()}) == std::vector{model.weights});
  CHECK_THAT(error_of([&] { freeze(session, {model.tick}); }),
             says("Assign 'tick', which writes a variable"));
  CHECK_THAT(error_of([&] { freeze(session, {Model().out}); }), says("not of the session's graph"));
}

TEST_CASE("a user's own op can be logged and imported again, but not exported") {
  const TempFolder folder;
  const gw::Graph g;
  g.add(own_op, {gw::constant(g, gw::Tensor::scalar(4.F))});
  CHECK_THAT(error_of([&] { export_graph(g, folder / "g.pb"); }),
             says("Twice 'Twice' is not one of TensorFlow's"));
  const summary::Writer writer(folder.path(), g);
  CHECK(gw::import_graph(folder.path()).node("Twice").op().kind == gw::OpKind::unsupported);
  const gw::Graph again = gw::import_graph(folder.path(), {.ops = {own_op}});
  CHECK(gw::Session(again).run(again.tensor("Twice")).item<float>() == 8);
}

TEST_CASE("a chain of 100,000 nodes is frozen, exported and imported") {
  const TempFolder folder;
  const gw::Graph g;
  gw::Output end = variable_of(g, "start", vector_of({3}));
  for (int link = 0; link < 100'000; ++link) end = -end;
  gw::Session session(g);
  export_graph(freeze(session, {end}), folder / "chain.pb");
  const gw::Graph again = gw::import_graph(folder / "chain.pb");
  CHECK(gw::Session(again).run(again.tensor(end.name())).item<float>() == 3);
}
