// Small models that stand for huge ones, through functions, loops and data that is named again.
#include <fmt/ranges.h>
#include <google/protobuf/text_format.h>
#include <gradweave/gradweave.h>
#include <gradweave/proto/onnx.pb.h>

#include "cap.h"
#include "graph/graph_text.h"

namespace {

/// From text. The graph leads from `x`, which is two floats, to `y`.
std::string onnx_model(const std::string& graph, const std::string& functions = "") {
  gw::proto::onnx::ModelProto model;
  REQUIRE(google::protobuf::TextFormat::ParseFromString(
      "ir_version: 9 opset_import { version: 17 } graph { output { name: 'y' } "
      "input { name: 'x' type { tensor_type { elem_type: 1 shape { dim { dim_value: 2 } } } } } " +
          graph + "}" + functions,
      &model));
  return model.SerializeAsString();
}

std::string onnx_node(const std::string& type, const Names& inputs, const std::string& output,
                      const std::string& rest = "") {
  return fmt::format("node {{ op_type: '{}' input: ['{}'] output: '{}' {} }}", type,
                     fmt::join(inputs, "', '"), output, rest);
}

std::string onnx_count(const std::string& name, int64_t value) {
  return fmt::format("initializer {{ name: '{}' data_type: 7 int64_data: {} }}", name, value);
}

/// A loop of `steps` from `from` to `to`, whose body leads from "in<level>" to "out<level>".
std::string onnx_loop(int level, const std::string& from, const std::string& to, const std::string& body) {
  return onnx_node(
      "Loop", {"steps", "", from}, to,
      fmt::format("attribute {{ name: 'body' type: GRAPH g {{ input {{ name: 'step{0}' }} "
                  "input {{ name: 'go{0}' }} input {{ name: 'in{0}' }} output {{ name: 'go{0}' }} "
                  "output {{ name: 'out{0}' }} {1} }} }}",
                  level, body));
}

/// `innermost` leads from "in0" to "out0".
std::string nested_onnx_loops(int depth, const std::string& from, const std::string& to,
                              std::string innermost) {
  for (int level = 0; level + 1 < depth; ++level)
    innermost = onnx_loop(level, fmt::format("in{}", level + 1), fmt::format("out{}", level + 1), innermost);
  return onnx_loop(depth - 1, from, to, innermost);
}

std::string model_error(const std::string& bytes) {
  return capped_error([&] {
    const gw::Graph graph = gw::parse_graph(bytes);
    gw::Session(graph, {.threads = 1}).run({{graph.tensor("x"), vector_of({1, 2})}}, graph.tensor("y"));
  });
}

}  // namespace

TEST_CASE("ONNX functions are measured before they are inlined") {
  const auto error_for = [](int depth, bool calls_twice) {
    std::string functions;
    for (int level = 0; level < depth; ++level) {
      const std::string inner = level == 0 ? "Neg" : fmt::format("f{}", level - 1);
      functions +=
          fmt::format("functions {{ name: 'f{}' input: 'a' output: 'c' {} {} }}", level,
                      onnx_node(inner, {"a"}, "b"), onnx_node(calls_twice ? inner : "Neg", {"b"}, "c"));
    }
    return model_error(onnx_model(onnx_node(fmt::format("f{}", depth - 1), {"x"}, "y"), functions));
  };
  CHECK(error_for(8, true) == "(no error)");
  CHECK_THAT(error_for(40, true), says("Limits::graph_nodes"));
  CHECK(error_for(40, false) == "(no error)");
  CHECK_THAT(error_for(41, false), says("nest more than 40 deep"));
}

TEST_CASE("TensorFlow's functions are measured before they are inlined") {
  const auto error_for = [](int depth, bool calls_twice) {
    std::string functions;
    for (int level = 0; level < depth; ++level) {
      const std::string inner = level == 0 ? "Neg" : fmt::format("f{}", level - 1);
      functions += fmt::format(
          "function {{ signature {{ name: 'f{}' input_arg {{ name: 'a' type: DT_FLOAT }} "
          "output_arg {{ name: 'y' type: DT_FLOAT }} }} node_def {{ name: 'b' op: '{}' input: 'a' }} "
          "node_def {{ name: 'c' op: '{}' input: 'b:y:0' }} ret {{ key: 'y' value: 'c:y:0' }} }}",
          level, inner, calls_twice ? inner : "Neg");
    }
    return model_error(node("x", "Placeholder", {}, attr("dtype", "type: DT_FLOAT")) +
                       node("y", fmt::format("f{}", depth - 1), {"x"}) + "library {" + functions + "}");
  };
  CHECK(error_for(8, true) == "(no error)");
  CHECK_THAT(error_for(60, true), says("Limits::record_bytes"));
  CHECK(error_for(100, false) == "(no error)");
  CHECK_THAT(error_for(102, false), says("nest more than 100 deep"));
}

TEST_CASE("nested ONNX loops that change their states' shapes are not built again at every level") {
  const std::string growing =
      onnx_node("Concat", {"in0", "x"}, "out0", "attribute { name: 'axis' type: INT }");
  CHECK(model_error(onnx_model(onnx_count("steps", 1) + nested_onnx_loops(30, "x", "y", growing))) ==
        "(no error)");
}

TEST_CASE("ONNX loops that carry a sequence are written out only so far") {
  const TemporaryLimits limits({.graph_nodes = 50'000});
  const auto error_for = [](size_t length, int depth, int64_t steps, const std::string& innermost) {
    return model_error(onnx_model(onnx_count("steps", steps) + onnx_count("first", 0) +
                                  onnx_node("SequenceConstruct", Names(length, "x"), "start") +
                                  nested_onnx_loops(depth, "start", "end", innermost) +
                                  onnx_node("SequenceAt", {"end", "first"}, "y")));
  };
  const std::string keep = onnx_node("Identity", {"in0"}, "out0");
  const std::string grow = onnx_node("SequenceInsert", {"in0", "x"}, "out0");
  CHECK(error_for(1, 1, 1000, grow) == "(no error)");
  CHECK_THAT(error_for(1, 1, int64_t{1} << 40, grow), says("from 1 to 1000 steps"));
  CHECK_THAT(error_for(4090, 1, 10, grow), says("at most 4096 tensors"));
  CHECK_THAT(error_for(1, 4, 1000, keep), says("Limits::graph_nodes"));
}

TEST_CASE("external data that is named again and again is refused") {
  const TempFolder folder;
  write_hollow(folder, "weights", "", 4 << 20);
  std::string graph = onnx_node("Neg", {"x"}, "y");
  for (int index = 0; index < 10'000; ++index) {
    graph += fmt::format(
        "initializer {{ name: 'w{}' data_type: 1 dims: {} data_location: 1 "
        "external_data {{ key: 'location' value: 'weights' }} }}",
        index, 1 << 20);
  }
  const TemporaryLimits limits({.repeated_bytes = 100 << 20});
  CHECK_THAT(capped_error([&] { gw::import_graph(folder.write("model.onnx", onnx_model(graph))); }),
             says("Limits::repeated_bytes"));
}
