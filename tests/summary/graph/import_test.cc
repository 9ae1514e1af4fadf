// Graphs that others have written: old ones, new ones and bad ones.
#include "files.h"
#include "graph/graph_text.h"

namespace {

std::string pair_of_floats() {
  return attr("dtype", "type: DT_FLOAT") + attr("shape", "shape { dim { size: 2 } }");
}
std::string of_floats() { return attr("T", "type: DT_FLOAT"); }
std::string pair(const std::string& name, const std::string& values) {
  return constant(name, "DT_FLOAT", "dim { size: 2 }", values);
}

Floats value_of(const std::string& text, std::string_view tensor) {
  const gw::Graph g = gw::parse_graph(text);
  return gw::Session(g).run(g.tensor(tensor)).to_vector<float>();
}

std::string import_error(const std::string& text) {
  return error_of([&] { gw::parse_graph(text); });
}

}  // namespace

TEST_CASE("a graph of 2015 loads, in any order of nodes") {
  const gw::Graph g = gw::parse_graph(
      node("out", "Concat", {"axis", "sum", "picked"}) + node("sum", "Add", {"quotient", "w"}) +
      node("quotient", "Div", {"x", "w"}, of_floats()) + node("picked", "Gather", {"w", "ids", "^sum"}) +
      node("x", "Placeholder", {}, attr("dtype", "type: DT_FLOAT") + attr("shape", "shape {}")) +
      node("w", "Variable", {}, pair_of_floats()) + node("w/Assign", "Assign", {"w", "first"}) +
      pair("first", "float_val: [2, 4]") + constant("axis", "DT_INT32", "", "") +
      constant("ids", "DT_INT32", "dim { size: 1 }", "int_val: 1"));
  gw::Session session(g);
  session.run(g.variable("w").initializer());
  CHECK(session.run({{g.tensor("x"), vector_of({6, 2})}}, g.tensor("out")).to_vector<float>() ==
        Floats{5, 4.5F, 4});
}

TEST_CASE("resource variables are read where the graph reads them, and share a value by their shared name") {
  const std::string handle = pair_of_floats() + attr("shared_name", "s: 'v'");
  const gw::Graph g = gw::parse_graph(
      node("v", "VarHandleOp", {}, handle) + node("alias", "VarHandleOp", {}, handle) +
      pair("ones", "float_val: 1") + node("v/Assign", "AssignVariableOp", {"v", "ones"}) +
      node("before", "ReadVariableOp", {"v"}) +
      node("add", "AssignAddVariableOp", {"alias", "ones", "^before"}) +
      node("after", "ReadVariableOp", {"v:0", "^add"}) + node("change", "Sub", {"after", "before"}));
  REQUIRE(g.variables().size() == 1);
  gw::Session session(g);
  session.run(g.variable("v").initializer());
  CHECK(session.run(g.tensor("change")).to_vector<float>() == Floats{1, 1});
  CHECK(freeze(session, {g.tensor("before")}).node("before").type() == "Identity");
}

TEST_CASE("a constant's short list repeats its last value, within a limit") {
  CHECK(value_of(constant("c", "DT_FLOAT", "dim { size: 3 }", "float_val: [1, 2]"), "c") == Floats{1, 2, 2});
  CHECK(value_of(pair("c", ""), "c") == Floats{0, 0});
  CHECK(value_of(constant("c", "DT_HALF", "", "half_val: 15872"), "c") == Floats{1.5F});
  CHECK(value_of(constant("c", "DT_BOOL", "", "tensor_content: '\\7'"), "c") == Floats{1});

  CHECK_THAT(import_error(constant("c", "DT_FLOAT", "dim { size: 1000000000000 }", "float_val: 1")),
             says("Const 'c'") && says("over the limit"));
  CHECK_THAT(import_error(pair("c", "float_val: [1, 2, 3]")), says("lists 3 values"));
  CHECK_THAT(import_error(pair("c", "tensor_content: 'abc'")), says("3 bytes are not"));
  CHECK_THAT(import_error(constant("c", "DT_FLOAT", "dim { size: -1 }", "")), says("known shape"));

  const TemporaryLimits limits({.repeated_bytes = 15});
  CHECK_THAT(import_error(pair("a", "") + pair("b", "")), says("Const 'b'"));
}

TEST_CASE("ops that we cannot run are listed, named together, and can be fed around") {
  const TempFolder folder;
  const std::string never_written = (folder / "stolen").string();
  const gw::Graph g = gw::parse_graph(
      constant("path", "DT_STRING", "", "string_val: '" + never_written + "'") +
      node("write", "WriteFile", {"path", "path"}) + node("batch", "QueueDequeue", {"^write"}) +
      node("out", "Neg", {"batch:1"}, of_floats()) +
      constant("z", "DT_COMPLEX64", "", "scomplex_val: [1, 2]") + pair("fine", "float_val: 1") +
      node("misfit", "MatMul", {"fine", "fine"}));
  CHECK(g.node("batch").output_count() == 2);
  CHECK(g.tensor("z").dtype() == gw::DType{8});
  gw::Session session(g);
  CHECK_THAT(error_of([&] { session.run(g.tensor("out")); }),
             says("QueueDequeue 'batch', WriteFile 'write'"));
  CHECK_THAT(error_of([&] { session.run(g.node("misfit")); }), says("MatMul 'misfit': "));
  CHECK(session.run({{g.tensor("batch:1"), 2}}, g.tensor("out")).item<float>() == -2);
  CHECK(fs::is_empty(folder.path()));

  export_graph(g, folder / "again.pb");
  CHECK(gw::import_graph(folder / "again.pb").node("z").attrs() == g.node("z").attrs());
}

TEST_CASE("a loop of TensorFlow 1 can be listed, and any other cycle is refused") {
  const std::string loop = pair("start", "") + node("merge", "Merge", {"start", "next"}) +
                           node("next", "NextIteration", {"merge"});
  CHECK(gw::parse_graph(loop).node_count() == 3);
  CHECK_THAT(import_error(node("a", "Neg", {"b"}) + node("b", "NoOp", {"^a"})),
             says("'a' depends on itself"));
}

TEST_CASE("a chain of 100,000 nodes in reverse order is imported") {
  std::string text;
  for (int link = 100'000; link > 0; --link)
    text += node(std::to_string(link), "Identity", {std::to_string(link - 1)});
  CHECK(gw::parse_graph(text + pair("0", "")).tensor("100000").shape() == gw::Shape{2});
}

TEST_CASE("a graph that makes no sense is refused with the cause") {
  CHECK_THAT(import_error(node("a", "Neg", {"ghost"})), says("'a' reads 'ghost', which does not exist"));
  CHECK_THAT(import_error(pair("a", "") + pair("a", "")), says("two nodes are named 'a'"));
  CHECK_THAT(import_error(pair("a", "") + node("b", "Neg", {"a:1"})), says("has no output 1"));
  CHECK_THAT(import_error(pair("a", "") + node("b", "Neg", {"a:-1"})), says("not of the form"));
  CHECK_THAT(import_error(node("a", "Odd") + node("b", "Neg", {"a:2147483647"})),
             says("outputs is over the limit"));
  CHECK_THAT(import_error(pair("a b", "")), says("not a valid name"));
  CHECK_THAT(import_error("node {\n name 'a' }"), says("line 2, column 7"));
  CHECK_THAT(import_error(""), says("holds no graph"));
  CHECK_THAT(import_error("\x89PNG\r\n\x1a\n"), says("not a GraphDef"));
  std::string nested;
  for (int depth = 0; depth < 200'000; ++depth) nested += "a {";
  CHECK_THAT(import_error(nested), says("too deep"));
}

TEST_CASE("a loop whose body calls itself is refused") {
  const std::string loop = R"(op: "While" input: "x"
      attr { key: "cond" value { func { name: "f" } } } attr { key: "body" value { func { name: "f" } } })";
  CHECK_THAT(import_error(pair("x", "") + "node { name: 'loop' " + loop + " }" +
                          "library { function { signature { name: 'f' } node_def { name: 'again' " + loop +
                          " } } }"),
             says("call themselves"));
}
