#include "graph/tensorflow/export.h"

#include <gradweave/summary/graph_file.h>

#include <set>

#include "core/fail.h"
#include "core/file.h"
#include "graph/tensorflow/attr_proto.h"
#include "graph/tensorflow/known_ops.h"
#include "graph/tensorflow/lowering.h"
#include "wire/messages.h"
#include "wire/tensor_proto.h"

namespace gradweave {
namespace {

/// Below 22, TensorFlow takes a scalar placeholder's shape for unknown. A higher one would bar older ops.
constexpr int producer_version = 27;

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
void encode_lowered(const Node& node, const Output& result, proto::GraphDef& message) {
  proto::NodeDef original;
  encode_node(node, original);
  for (const Node& part : result.graph().nodes()) {
    if (part.id() < node.input_count()) continue;
    proto::NodeDef& added = *message.add_node();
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

void encode_graph(const Graph& graph, proto::GraphDef& message) {
  std::set<int> frozen;
  for (const Variable& variable : graph.variables()) {
    if (!variable.trainable() && is_floating(variable.dtype())) frozen.insert(variable.ref().node().id());
  }
  for (const Node& node : graph.nodes()) {
    if (const Output result = lowered(node)) {
      encode_lowered(node, result, message);
      continue;
    }
    proto::NodeDef& added = *message.add_node();
    encode_node(node, added);
    if (frozen.contains(node.id())) set_attr(added, frozen_attr, true);
  }
  message.mutable_versions()->set_producer(producer_version);
}

std::string encode_variable(const Variable& variable) {
  proto::VariableDef message;
  message.set_variable_name(variable.ref().name());
  // TensorFlow insists on some node here.
  message.set_initializer_name(variable.initializer() ? variable.initializer().name() : variable.key());
  message.set_snapshot_name(variable.name());
  message.set_trainable(variable.trainable());
  return to_binary(message);
}

template <class Belongs>
void add_collection(proto::MetaGraphDef& message, const char* name, const std::vector<Variable>& variables,
                    const Belongs& belongs) {
  if (std::ranges::none_of(variables, belongs)) return;
  proto::MetaGraphDef::CollectionEntry& entry = *message.add_collection_def();
  entry.set_key(name);
  for (const Variable& variable : variables) {
    if (belongs(variable)) entry.mutable_value()->mutable_bytes_list()->add_value(encode_variable(variable));
  }
}

void check_exportable(const Graph& graph) {
  for (const Node& node : graph.nodes()) {
    if (const std::string_view reason = why_not_portable(node); !reason.empty())
      fail("cannot export {} '{}': {}", node.type(), node.name(), reason);
    const OpDef* known = find_known_op(node.type());
    if (node.op().kind == OpKind::unsupported || (known && known->prepare == node.op().prepare)) continue;
    fail("{} '{}' is not one of TensorFlow's ops, so the graph can be logged but not exported", node.type(),
         node.name());
  }
}

}  // namespace

std::string serialize_graph(const Graph& graph) {
  proto::GraphDef message;
  encode_graph(graph, message);
  return to_binary(message);
}

std::string serialize_meta_graph(const Graph& graph, const std::vector<Variable>& variables) {
  proto::MetaGraphDef message;
  encode_graph(graph, *message.mutable_graph_def());
  add_collection(message, "variables", variables, [](const Variable&) { return true; });
  add_collection(message, "trainable_variables", variables,
                 [](const Variable& one) { return one.trainable(); });
  add_collection(message, "global_step", variables,
                 [](const Variable& one) { return one.key() == "global_step"; });
  return to_binary(message);
}

void export_graph(const Graph& graph, const std::filesystem::path& path) {
  check_exportable(graph);
  if (path.extension() == ".pbtxt") {
    proto::GraphDef message;
    encode_graph(graph, message);
    write_file(path, to_text(message));
  } else {
    write_file(path, path.extension() == ".meta" ? serialize_meta_graph(graph, graph.variables())
                                                 : serialize_graph(graph));
  }
}

}  // namespace gradweave
