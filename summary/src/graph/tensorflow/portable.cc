#include "graph/tensorflow/portable.h"

#include <gradweave/ops.h>

#include "graph/tensorflow/attr_proto.h"
#include "graph/tensorflow/known_ops.h"
#include "ops/identity.h"

namespace gradweave {
namespace {

using Numbers = std::vector<int64_t>;

bool is_depthwise(const Node& node) {
  return is_op(node, {"DepthwiseConv2dNative", "DepthwiseConv2dNativeBackpropInput",
                      "DepthwiseConv2dNativeBackpropFilter"});
}

Numbers dilations_of(const Node& node) { return node.attrs().get("dilations", Numbers{1, 1, 1, 1}); }
bool is_dilated_depthwise(const Node& node) {
  return is_depthwise(node) && dilations_of(node) != Numbers{1, 1, 1, 1};
}
Shape filter_shape_of(const Node& node) {
  return (node.type().ends_with("Filter") ? node.output() : node.input(1)).shape();
}

/// As the plain convolution with a filter that has zeros between its taps.
Output undilated(const Node& node, std::vector<Output> inputs) {
  const Graph graph = inputs[0].graph();
  const Numbers dilations = dilations_of(node), dims = filter_shape_of(node).dims();
  const int64_t down = dilations[1], across = dilations[2];
  const Numbers wide{(dims[0] - 1) * down + 1, (dims[1] - 1) * across + 1, dims[2], dims[3]};
  Attrs attrs = node.attrs();
  attrs.set("dilations", Numbers{1, 1, 1, 1});
  if (node.type().ends_with("Filter")) {
    inputs[1] = constant(graph, Tensor::of({4}, wide).cast(DType::int32));
    return strided_slice(graph.add(node.op(), inputs, attrs).output(),
                         {{.stride = down}, {.stride = across}});
  }
  const Output spaced = pad(reshape(inputs[1], {dims[0], 1, dims[1], 1, dims[2] * dims[3]}),
                            {{0, 0}, {0, down - 1}, {0, 0}, {0, across - 1}, {0, 0}});
  inputs[1] = strided_slice(reshape(spaced, {dims[0] * down, dims[1] * across, dims[2], dims[3]}),
                            {{.end = wide[0]}, {.end = wide[1]}});
  return graph.add(node.op(), inputs, attrs).output();
}

/// The node's result, built in a new graph whose first nodes are placeholders for its inputs. No tensor if
/// TensorFlow can run the node as it is, or if there is no other way.
Output lowered(const Node& node) {
  const bool lacks_bytes =
      is_op(node, {"Abs", "Neg", "Sign", "SquaredDifference"}) && node.output().dtype() == DType::uint8;
  if (!lacks_bytes && !(is_dilated_depthwise(node) && filter_shape_of(node).is_known())) return {};
  const Graph graph;
  std::vector<Output> inputs;
  for (const Output& input : node.inputs())
    inputs.push_back(placeholder(graph, "input", input.shape(), input.dtype()));
  const Scope scope = graph.scope(node.name() + "/lowered/");
  if (!lacks_bytes) return undilated(node, inputs);
  for (Output& input : inputs) input = cast(input, DType::int32);
  return cast(graph.add(node.op(), inputs).output(), DType::uint8);
}

void encode_node(const Node& node, proto::NodeDef& message) {
  message.set_name(node.name());
  message.set_op(std::string(node.type()));
  for (const Output& input : node.inputs())
    message.add_input(input.index() == 0 ? input.node().name() : input.name());
  for (const Node& control : node.control_inputs()) message.add_input('^' + control.name());
  for (const auto& [name, attr] : node.attrs()) {
    if (is_stored_attr(name)) set_attr(message, name, attr);
  }

  std::vector<Shape> shapes;
  for (const Output& output : node.outputs()) shapes.push_back(output.shape());
  // TensorFlow checks these, and an unsupported op's number of outputs may be a guess.
  if (node.op().kind == OpKind::unsupported)
    shapes = node.attrs().get<std::vector<Shape>>(output_shapes_attr);
  if (!shapes.empty()) set_attr(message, output_shapes_attr, shapes);
}

/// Adds the nodes of `result`'s graph in the place of `node`, whose name the last one takes.
void encode_lowered(const Node& node, const Output& result, NodeDefs& message) {
  proto::NodeDef original;
  encode_node(node, original);
  for (const Node& part : result.graph().nodes()) {
    if (part.id() < node.input_count()) continue;
    proto::NodeDef& added = *message.Add();
    encode_node(part, added);
    for (int index = 0; index < part.input_count(); ++index) {
      const int source = part.input(index).node().id();
      if (source < node.input_count()) added.set_input(index, original.input(source));
    }
    for (int index = node.input_count(); index < original.input_size(); ++index)
      added.add_input(original.input(index));
    if (part == result.node()) added.set_name(node.name());
  }
}

}  // namespace

void encode_portably(const Node& node, NodeDefs& message) {
  if (const Output result = lowered(node)) return encode_lowered(node, result, message);
  encode_node(node, *message.Add());
}

std::string_view why_not_portable(const Node& node) {
  if (!is_depthwise(node)) return "";
  const auto& strides = node.attrs().get<Numbers>("strides");
  if (strides[1] != strides[2]) return "TensorFlow needs its two strides to be equal";
  if (is_dilated_depthwise(node) && !filter_shape_of(node).is_known())
    return "TensorFlow cannot dilate its filter, and we can only if the filter's shape is known";
  return "";
}

}  // namespace gradweave
