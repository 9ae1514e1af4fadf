// A graph that has been exported and imported behaves like the original, and no name stands in for an
// identity.
#include <gradweave/gradweave.h>

#include <cmath>
#include <thread>

#include "files.h"
#include "graph/graph_text.h"

namespace {

gw::Graph round_trip(const gw::Graph& graph, const std::string& file = "graph.pb") {
  const TempFolder folder;
  gw::export_graph(graph, folder / file);
  return gw::import_graph(folder / file);
}

gw::Session initialised(const gw::Graph& graph) {
  gw::Session session(graph);
  for (const gw::Variable& variable : graph.variables()) session.run(variable.initializer());
  return session;
}

}  // namespace

TEST_CASE("a second gradient takes no node of the first") {
  const gw::Graph g;
  const gw::Output w = gw::placeholder(g, "w", {1});
  const gw::Output joined =
      GENERATE(false, true) ? gw::concat({w, gw::zeros_like(w)}, 0) : gw::stack({w, gw::zeros_like(w)});
  gw::gradient(gw::reduce_sum(joined, {}, {}, "y"), w);
  for (const gw::Graph& graph : {g, round_trip(g)}) {
    const gw::Output slope = gw::gradient(3 * graph.tensor("y"), graph.tensor("w"), "gradients/");
    CHECK(gw::Session(graph).run({{graph.tensor("w"), vector_of({5})}}, slope).item<float>() == 3);
  }
}

TEST_CASE("an imported batch norm trains like the original") {
  const std::string file = GENERATE("graph.meta", "graph.pb", "graph.pbtxt");
  const gw::DType dtype = GENERATE(gw::DType::float32, gw::DType::float64);
  const gw::Graph g;
  const gw::Output x = gw::placeholder(g, "x", {gw::any, 1}, dtype);
  const gw::Dense frozen(1, {.initializer = gw::init::ones()}, "frozen");
  frozen.set_trainable(false);
  const gw::Output y = frozen(gw::BatchNorm({.momentum = 0.5})(x, gw::Mode::training));
  gw::SGD().minimize(gw::reduce_sum(gw::exp(y), {}, {}, "loss"));

  const auto after_a_step = [&](const gw::Graph& graph) {
    const gw::Node step = gw::SGD().minimize(3 * graph.tensor("loss"));
    gw::Session session = initialised(graph);
    session.run({{graph.tensor("x"), gw::Tensor::of<float>({2, 1}, {9, 11}).cast(dtype)}}, step);
    std::map<std::string, double> values;
    for (const gw::Variable& variable : graph.variables())
      values[variable.key()] = session.value(variable).item<double>();
    return values;
  };
  const auto imported = after_a_step(round_trip(g, file));
  CHECK(imported.at("batch_norm/moving_mean") == 5);
  CHECK(imported == after_a_step(g));
}

TEST_CASE("the statistics move in a graph that 0.1.0 stored") {
  const fs::path logdir = fs::path(GRADWEAVE_FIXTURES) / "../releases/0.1.0/stored/logdir";
  const gw::Graph g = gw::import_graph(logdir / "model.ckpt-7.meta");
  const gw::Node step = gw::SGD().minimize(g.tensor("loss/Mean"));
  gw::Session session = initialised(g);
  session.run({{g.tensor("input"), gw::Tensor(gw::DType::int32, {2, 5})},
               {g.tensor("target"), gw::Tensor(gw::DType::int32, {2})}},
              step);
  CHECK(session.value(g.variable("sequential/batch_norm/moving_variance")).to_vector<float>()[0] < 1);
}

TEST_CASE("a random node that is added after an import has a stream of its own") {
  const gw::Graph g;
  const std::string first = gw::random_uniform(g, {4}).name();
  const gw::Graph imported = round_trip(g);
  const auto [old_draw, new_draw] =
      gw::Session(imported).run(imported.tensor(first), gw::random_uniform(imported, {4}));
  CHECK(old_draw.to_vector<float>() != new_draw.to_vector<float>());
}

TEST_CASE("a user's op runs in the place of a built-in one of its name") {
  const std::string type = GENERATE("Relu", "Identity", "Neg", "Inv", "Snapshot", "Softmax");
  const gw::OpDef sevens{.type = type,
                         .inputs = "T",
                         .infer =
                             [](const gw::OpContext& op) {
                               return std::vector<gw::TensorInfo>{{op.dtype(0), op.shape(0)}};
                             },
                         .prepare =
                             [](const gw::OpContext&) {
                               return gw::Kernel{[](const gw::Buffers& data) { *data.out<float>() = 7; }};
                             }};
  const gw::Graph g =
      gw::parse_graph(node("x", "Placeholder", {}, attr("dtype", "type: DT_FLOAT")) +
                          node("product", "MatMul", {"x", "x"}) + node("own", type, {"product"}),
                      {.ops = {sevens}});
  const gw::Output result = gw::log(g.tensor("own"));
  gw::Session session(g);
  const gw::Graph frozen = gw::freeze(session, {result});
  for (const gw::Graph& graph : {g, frozen}) {
    CHECK(gw::Session(graph)
              .run({{graph.tensor("x"), gw::Tensor::of<float>({1, 1}, {2})}}, graph.tensor(result.name()))
              .item<float>() == Approx(std::log(7)));
  }
}

TEST_CASE("freezing takes all variables from one step of a training that goes on") {
  const gw::Graph g;
  std::vector<gw::Output> counters;
  std::vector<gw::Node> step;
  for (int index = 0; index < 50; ++index) {
    const gw::Variable counter = gw::variable(g, "counter" + std::to_string(index), {}, gw::init::zeros());
    counters.push_back(counter);
    step.push_back(gw::assign_add(counter, 1).node());
  }
  const gw::Output spread = gw::reduce_max(gw::stack(counters)) - gw::reduce_min(gw::stack(counters));
  gw::Session session(g, {.threads = 1});
  const std::jthread trainer([&](const std::stop_token& token) {
    while (!token.stop_requested()) session.run(step);
  });
  for (int turn = 0; turn < 50; ++turn) {
    const gw::Graph frozen = gw::freeze(session, {spread});
    CHECK(gw::Session(frozen, {.threads = 1}).run(frozen.tensor(spread.name())).item<float>() == 0);
  }
}

TEST_CASE("a recurrent layer and its gradient come back from a file as loops") {
  const gw::Graph g;
  const gw::Output x = gw::placeholder(g, "x", {gw::any, gw::any, 3});
  const gw::Output y = gw::identity(gw::LSTM(4, {.return_sequences = true, .bidirectional = true})(x), "y");
  const gw::Output slope = gw::identity(gw::gradient(gw::sin(y), x), "slope");
  gw::Session session(g);
  const TempFolder folder;
  const std::string name = GENERATE("model.pb", "model.pbtxt");
  gw::export_graph(gw::freeze(session, {y, slope}), folder.path() / name);

  const gw::Graph back = gw::import_graph(folder.path() / name);
  CHECK(back.outputs().size() == 1);
  const gw::Output derived = gw::gradient(gw::sin(back.tensor("y")), back.tensor("x"));
  for (const int64_t steps : {5, 1, 0}) {
    const gw::Tensor rows = session.run(gw::random_normal(g, {2, steps, 3}));
    const std::vector<float> expected = session.run({{x, rows}}, slope).to_vector<float>();
    for (const gw::Output& found : {back.tensor("slope"), derived}) {
      CHECK_THAT(gw::Session(back).run({{back.tensor("x"), rows}}, found).to_vector<float>(),
                 Catch::Matchers::Approx(expected).margin(1e-5));
    }
  }
}
