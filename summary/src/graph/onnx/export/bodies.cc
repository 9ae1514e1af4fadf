// Branches and loops.
#include "core/control.h"
#include "graph/onnx/export/writer.h"

namespace gradweave::onnx {
namespace {

void attach(pb::NodeProto& node, const char* name, pb::GraphProto body) {
  pb::AttributeProto& attribute = *node.add_attribute();
  attribute.set_name(name);
  attribute.set_type(pb::AttributeProto::GRAPH);
  *attribute.mutable_g() = std::move(body);
}

void finish_body(ModelWriter& w, const Outputs& results) {
  w.require(results);
  for (const Output& result : results) w.add_body_output(w.in_order(result), result.dtype());
  w.close();
}

AllWritten write_branch(ModelWriter& w, const Node& node) {
  const Outputs inputs = node.inputs();
  const auto second = inputs.end() - node.output_count();
  std::array<pb::GraphProto, 2> bodies;
  w.open(bodies[0]);
  finish_body(w, {second - node.output_count(), second});
  w.open(bodies[1]);
  finish_body(w, {second, inputs.end()});
  pb::NodeProto& written = w.add_node("If", {w.in_order(inputs[0])}, {}, node.output_count());
  attach(written, "then_branch", std::move(bodies[0]));
  attach(written, "else_branch", std::move(bodies[1]));
  return {written.output().begin(), written.output().end()};
}

AllWritten write_loop(ModelWriter& w, const Node& node) {
  const Outputs inputs = node.inputs();
  const ControlLayout layout(node.type(), node.attrs(), inputs.size());
  const auto backwards = [&](const std::string& name) {
    if (!node.attrs().get("reverse", false)) return name;
    return w.add("Slice", {name, w.list({-1}), w.list({std::numeric_limits<int64_t>::min()}), w.list({0}),
                           w.list({-1})});
  };
  Names head, sequences;
  for (size_t input = 0; input < layout.sequences; ++input) head.push_back(w.in_order(inputs[input]));
  for (size_t input = layout.sequences; input < layout.captures; ++input)
    sequences.push_back(backwards(w.in_order(inputs[input])));

  pb::GraphProto body;
  w.open(body);
  const std::string step = w.add_body_input(DType::int64);
  w.add_body_input(DType::boolean);
  // ONNX Runtime asks for the shapes of these two.
  for (pb::ValueInfoProto& input : *body.mutable_input())
    input.mutable_type()->mutable_tensor_type()->mutable_shape();
  for (size_t place = 0; place < layout.results - layout.arguments; ++place) {
    const Output& argument = inputs[layout.arguments + place];
    w.bind(argument, place < layout.state_count()
                         ? w.add_body_input(argument.dtype())
                         : w.add("Gather", {sequences[place - layout.state_count()], step}));
  }
  finish_body(w, {inputs.begin() + static_cast<ptrdiff_t>(layout.results),
                  inputs.begin() + static_cast<ptrdiff_t>(layout.saved)});

  pb::NodeProto& written = w.add_node("Loop", head, {}, static_cast<int>(layout.saved - layout.results - 1));
  attach(written, "body", std::move(body));
  AllWritten results;
  for (const std::string& name : written.output())
    results.emplace_back(results.size() < layout.state_count() ? name : backwards(name));
  return results;
}

}  // namespace

Spellings control_spellings() { return {{"Branch", write_branch}, {"Loop", write_loop}}; }

}  // namespace gradweave::onnx
