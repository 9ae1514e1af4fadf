#include "small_ops.h"
#include "testing.h"

using namespace small;
using gw::DType;
using Names = std::vector<std::string>;

namespace {

Names names_of(const std::vector<gw::Node>& nodes) {
  Names names;
  for (const gw::Node& node : nodes) names.push_back(node.name());
  return names;
}

}  // namespace

TEST_CASE("names are made unique as TensorFlow makes them") {
  const Graph g;
  for (const char* name : {"a", "a", "a_1", "A", "b_1", "b", "b"}) no_op(g, name);
  CHECK(names_of(g.nodes()) == Names{"a", "a_1", "a_1_1", "A_2", "b_1", "b", "b_2"});
  CHECK(g.scope("a").path() == "a_3/");
  CHECK(g.scope("p/q").path() == "p/q/");
  CHECK(g.scope("p").path() == "p/");
}

TEST_CASE("a scope that is opened twice is new, unless its full name is given") {
  const Graph g;
  const auto inside = [&](std::string_view scope) {
    return g.scoped(scope, [&] { return no_op(g, "n").name(); });
  };
  CHECK(inside("layer_1") == "layer_1/n");
  CHECK(inside("layer") == "layer/n");
  CHECK(inside("layer") == "layer_2/n");
  CHECK(inside("layer/") == "layer/n_1");

  const gw::Scope outer = g.scope("outer");
  CHECK(inside("inner") == "outer/inner/n");
  CHECK(inside("/") == "n");
  CHECK(no_op(g, outer.path()).name() == "outer");
  CHECK_THAT(error_of([&] { no_op(g, "outer/"); }), says("already has a node of this name"));
}

TEST_CASE("an exception closes the scopes that it leaves") {
  const Graph g;
  CHECK_THAT(error_of([&] { g.scoped("s", [&] { no_op(g, "a b"); }); }), says("'s/a b' is not a valid name"));
  CHECK(g.scope_path().empty());
}

TEST_CASE("names that TensorFlow would refuse are refused") {
  const Graph g;
  for (const char* name : {"a b", "a:0", "a\\b", "é", "_a", "-a", "/a"}) {
    CHECK_THAT(error_of([&] { no_op(g, name); }), says("not a valid name"));
    CHECK_THAT(error_of([&] { g.scoped(name, [] {}); }), says("not a valid name"));
  }
  CHECK(g.scoped("a", [&] { return no_op(g, "_b").name(); }) == "a/_b");
}

TEST_CASE("nodes and tensors are listed and found by name") {
  const Graph g;
  const Output x = placeholder(g, "x", {gw::any, 3});
  const gw::Node pair = g.scoped("model", [&] { return both_signs(x); });
  no_op(g, "models");

  CHECK(names_of(g.nodes("model")) == Names{"model/BothSigns"});
  CHECK(g.tensors("model/").size() == 2);
  CHECK(g.tensor("model/BothSigns:1") == pair.output(1));
  CHECK(g.tensor("x") == x);
  CHECK(pair.output(1).name() == "model/BothSigns:1");
  CHECK(pair.output(1).shape() == gw::Shape{gw::any, 3});
  CHECK(pair.input(0) == x);

  CHECK_THAT(error_of([&] { g.node("BothSigns"); }), says("did you mean 'model/BothSigns'?"));
  CHECK_THAT(error_of([&] { g.tensor("x:1"); }), says("Placeholder 'x' has no output 1"));
  CHECK_THAT(error_of([&] { g.tensor("x:one"); }), says("not of the form"));
  CHECK_THAT(error_of([&] { g.variable("x"); }), says("is not a variable"));
}

TEST_CASE("a bad node is an error that names it, and leaves the graph as it was") {
  const Graph g;
  const Output pair = placeholder(g, "pair", {2});
  const Output triple = placeholder(g, "triple", {3});
  const Output wide = placeholder(g, "wide", {2}, DType::float64);
  const Output whole = placeholder(g, "whole", {2}, DType::int32);

  CHECK(error_of([&] { plus(pair, triple); }) == "Plus 'Plus': the shapes differ");
  CHECK_THAT(error_of([&] { plus(pair, wide); }), says("dtypes differ: float32 and float64"));
  CHECK_THAT(error_of([&] { plus(whole, whole); }), says("input 0 must be float32 or float64, not int32"));
  CHECK_THAT(error_of([&] { plus(pair, number(Graph(), 1, "far")); }),
             says("'far' belongs to another graph"));
  CHECK_THAT(error_of([&] { plus(pair, Output()); }), says("this handle is empty"));
  CHECK_THAT(error_of([&] { g.add(pair.node().op(), {pair}); }), says("needs 0 inputs, not 1"));
  CHECK_THAT(error_of([&] { g.add(pair.node().op(), {}); }), says("the attribute 'dtype' is missing"));
  CHECK_THAT(error_of([&] { g.add(gw::OpDef{.type = "Bare"}, {}); }), says("needs a type and a shape rule"));
  CHECK(g.node_count() == 4);
  CHECK(plus(pair, pair).name() == "Plus:0");
  CHECK(g.node("Plus").attrs().get<DType>("T") == DType::float32);
}

TEST_CASE("a finalized graph takes no more nodes") {
  const Graph g;
  const Output one = number(g, 1);
  g.finalize();
  CHECK_THAT(error_of([&] { plus(one, one); }), says("Plus 'Plus': the graph is finalized"));
  CHECK(gw::Session(g).run(one).item<float>() == 1);
}

TEST_CASE("control dependencies nest, and variables ignore them") {
  const Graph g;
  const gw::Node a = no_op(g, "a");
  const gw::Node b = no_op(g, "b");
  const gw::Scope after_a = g.control_dependencies({a});
  {
    const gw::Scope after_b = g.control_dependencies({b, a});
    CHECK(names_of(no_op(g).control_inputs()) == Names{"a", "b"});
  }
  CHECK(names_of(no_op(g).control_inputs()) == Names{"a"});
  CHECK(scalar_variable(g, "v", 0).initializer().control_inputs().empty());
  const gw::Scope independent = g.without_control_dependencies();
  CHECK(no_op(g).control_inputs().empty());
}

TEST_CASE("handles keep their graph alive, and empty ones are errors") {
  const Output survivor = number(Graph(), 7);
  CHECK(gw::Session(survivor.graph()).run(survivor).item<float>() == 7);
  CHECK_THAT(error_of([] { gw::Node().name(); }), says("this handle is empty"));
  CHECK_THAT(error_of([] { gw::Node().output(); }), says("this handle is empty"));
  CHECK_THAT(error_of([] { Output().shape(); }), says("this handle is empty"));
  CHECK_THAT(error_of([] { Variable().key(); }), says("this handle is empty"));
  CHECK_THAT(error_of([] { Variable().trainable(); }), says("this handle is empty"));
}

TEST_CASE("a variable's key has no automatic number in it") {
  const Graph g;
  g.scoped("layer", [&] { scalar_variable(g, "w", 0); });
  const gw::Scope again = g.scope("layer");
  REQUIRE(again.path() == "layer_1/");
  CHECK_THAT(error_of([&] { scalar_variable(g, "w", 0); }), says("variable 'layer/w' exists already"));
  const Variable bias = scalar_variable(g, "b", 0);
  CHECK(bias.key() == "layer/b");
  CHECK(bias.name() == "layer/b/read:0");
  CHECK(g.variable("layer/b") == bias);
  bias.set_trainable(false);
  CHECK(g.variables("layer").size() == 2);
  CHECK(g.trainable_variables() == std::vector{g.variable("layer/w")});
}

TEST_CASE("a variable needs a free name, a known shape and an initial value that fits") {
  const Graph g;
  const Output x = placeholder(g, "x", {});
  const auto from = [](const Output& value) {
    return [=](const Graph&, const gw::Shape&, DType) { return value; };
  };
  CHECK_THAT(error_of([&] { scalar_variable(g, "x", 0); }), says("a Placeholder node has this name"));
  CHECK_THAT(error_of([&] { variable(g, "v", {gw::any}, from(x)); }), says("needs a known shape"));
  CHECK_THAT(error_of([&] { variable(g, "v", {}, from(plus(x, x))); }), says("depends on a placeholder"));
  CHECK_THAT(error_of([&] { variable(g, "v", {2}, from(number(g, 1))); }),
             says("initial value is float32 []"));
  CHECK_THAT(error_of([&] { variable(g, "v", {}, {}); }), says("needs a name and an initializer"));
  CHECK(gw::Session(g).value(scalar_variable(g, "v", 3)).item<float>() == 3);
}

TEST_CASE("a plain number must fit the dtype that it takes") {
  const Graph g;
  CHECK(gw::Operand(2).in(g, DType::float64).known_value().dtype() == DType::float64);
  CHECK_THAT(error_of([&] { gw::Operand(0.5).in(g, DType::int32); }), says("0.5"));
  CHECK_THAT(error_of([&] { gw::Operand(256).in(g, DType::uint8); }), says("256"));
}
