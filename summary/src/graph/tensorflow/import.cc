#include "graph/tensorflow/import.h"

#include <set>

#include "core/limit_checks.h"
#include "core/structural_ops.h"
#include "graph/tensorflow/attr_proto.h"
#include "graph/tensorflow/dialects.h"
#include "graph/tensorflow/known_ops.h"
#include "graph/tensorflow/saver_keys.h"
#include "graph/tensorflow/wiring.h"
#include "ops/moving_statistics.h"
#include "wire/messages.h"
#include "wire/tensor_proto.h"

namespace gradweave {
namespace {

using proto::NodeDef;

/// The dtype that `reader` records for one of its inputs, going by its op's list of inputs.
DType recorded_input_type(const NodeDef& reader, const OpDef& op, size_t input) {
  std::string_view rules = op.inputs;
  for (; input > 0; --input) {
    const size_t comma = rules.find(',');
    if (comma == std::string_view::npos || rules.substr(0, comma).ends_with("...")) return DType::unknown;
    rules.remove_prefix(comma + 1);
  }
  std::string_view attr = rules.substr(0, rules.find_first_of(",:."));
  attr.remove_prefix(attr.rfind(' ') + 1);
  return decode_dtype(attr_of(reader, attr).type());
}

/// The dtypes of a node's outputs, where an attribute that usually holds them does.
std::vector<DType> recorded_output_types(const NodeDef& node) {
  std::vector<DType> dtypes;
  for (const char* name : {"output_types", "component_types", "Tout", "out_type", "DstT", "dtype"}) {
    const proto::AttrValue& attr = attr_of(node, name);
    if (attr.has_type()) dtypes.push_back(decode_dtype(attr.type()));
    for (const int type : attr.list().type()) dtypes.push_back(decode_dtype(type));
    if (!dtypes.empty()) break;
  }
  return dtypes;
}

class Importer {
 public:
  /// Takes the constants' elements out of the message.
  Importer(proto::GraphDef& message, const ImportOptions& options)
      : message_(message),
        options_(options),
        wiring_(trace_wiring(message)),
        graph_({.seed = options.seed}),
        nodes_(message.node_size()),
        read_outputs_(message.node_size()) {}

  Graph build() {
    for (int place = 0; place < message_.node_size(); ++place) note_reads_of(place);
    for (const int place : wiring_.order) {
      add(place);
      for (proto::AttrEntry& attr : *message_.mutable_node(place)->mutable_attr()) {
        if (attr.value().has_tensor()) attr.mutable_value()->clear_tensor();
      }
    }
    return graph_;
  }

 private:
  const OpDef* find_op(std::string_view type) const {
    const auto own = std::ranges::find(options_.ops, type, &OpDef::type);
    return own != options_.ops.end() ? &*own : find_known_op(type);
  }

  void note_reads_of(int place) {
    const NodeDef& reader = message_.node(place);
    const OpDef* op = find_op(reader.op());
    for (size_t input = 0; input < wiring_.inputs[place].size(); ++input) {
      const Wire wire = wiring_.inputs[place][input];
      DType& dtype = read_outputs_[wire.node][wire.output];
      if (op && dtype == DType::unknown) dtype = recorded_input_type(reader, *op, input);
    }
  }

  void add(int place) {
    const NodeDef& node = message_.node(place);
    std::vector<Output> inputs;
    std::vector<Node> controls;
    Attrs attrs;
    try {
      for (const Wire wire : wiring_.inputs[place]) inputs.push_back(nodes_[wire.node].output(wire.output));
      for (const int control : wiring_.control_inputs[place]) controls.push_back(nodes_[control]);
      for (const proto::AttrEntry& attr : node.attr()) {
        if (is_stored_attr(attr.key())) attrs.set(attr.key(), decode_attr(attr.value(), repeated_bytes_));
      }
    } catch (...) {
      rethrow_at_node(node.op(), node.name());
    }

    const Scope after = graph_.control_dependencies(controls);
    const std::string name = node.name() + '/';
    // A node that our op of its type refuses, as for a dtype or a layout, must not keep the rest from
    // loading.
    if (const OpDef* op = find_op(node.op())) {
      try {
        nodes_[place] = graph_.add(*op, inputs, attrs, name);
        return;
      } catch (const Error& error) {
        attrs.set(refusal_attr, std::string(error.what()));
      }
    }
    record_outputs(place, attrs);
    nodes_[place] = graph_.add(unsupported_op(node.op()), inputs, std::move(attrs), name);
  }

  /// An unsupported op's outputs, as far as its attributes and its readers tell. With a dtype they can be
  /// fed.
  void record_outputs(int place, Attrs& attrs) {
    const NodeDef& node = message_.node(place);
    std::vector<Shape> shapes;
    for (const auto& shape : attr_of(node, output_shapes_attr).list().shape())
      shapes.push_back(decode_shape(shape));
    std::vector<DType> dtypes = recorded_output_types(node);
    const std::map<int, DType>& read = read_outputs_[place];
    const int64_t count = std::max({std::ssize(shapes), std::ssize(dtypes),
                                    read.empty() ? ptrdiff_t{1} : ptrdiff_t{read.rbegin()->first} + 1});
    repeated_bytes_ += (count - 1) * static_cast<int64_t>(sizeof(TensorInfo));
    check_limit(&Limits::repeated_bytes, repeated_bytes_, "{} '{}': the memory for {} outputs", node.op(),
                node.name(), count);

    dtypes.resize(count);
    for (const auto& [output, dtype] : read) {
      if (dtype != DType::unknown) dtypes[output] = dtype;
    }
    attrs.set(output_types_attr, std::move(dtypes));
    attrs.set(output_shapes_attr, std::move(shapes));
  }

  proto::GraphDef& message_;
  const ImportOptions& options_;
  const Wiring wiring_;
  const Graph graph_;
  /// By place in the message.
  std::vector<Node> nodes_;
  std::vector<std::map<int, DType>> read_outputs_;
  int64_t repeated_bytes_ = 0;
};

/// So that an optimizer moves them, as it does those of our own layers.
void mark_moving_statistics(proto::GraphDef& graph) {
  const std::unordered_map<std::string_view, int> places = index_nodes(graph);
  for (NodeDef& node : *graph.mutable_node()) {
    if ((node.op() != "AssignSub" && node.op() != "Assign") || node.input().empty()) continue;
    const std::string gamma = gamma_of_statistic(InputName(node.input(0)).node);
    if (places.contains(gamma)) set_attr(node, moving_statistic_attr, true);
  }
}

/// The variables of one collection, by the name of their node.
std::map<std::string, proto::VariableDef> collection_of(const proto::MetaGraphDef& message,
                                                        std::string_view name) {
  std::map<std::string, proto::VariableDef> variables;
  for (const auto& collection : message.collection_def()) {
    if (collection.key() != name) continue;
    for (const std::string& bytes : collection.value().bytes_list().value()) {
      proto::VariableDef variable;
      if (!parse_binary(bytes, variable)) fail("an entry of the collection '{}' cannot be parsed", name);
      variables[std::string(InputName(variable.variable_name()).node)] = variable;
    }
  }
  return variables;
}

/// The node of this name, if it is of this type and its first input is `storage`.
Node companion(const Node& storage, const std::string& name, std::string_view type) {
  if (!storage.graph().contains(name)) return {};
  Node node = storage.graph().node(name);
  return node.op().kind != OpKind::unsupported && node.type() == type && node.input(0).node() == storage
             ? node
             : Node();
}

/// Without collections, TensorFlow's usual names tell the initializer, and all reals count as trainable
/// unless they are marked.
void declare_variables(const Graph& graph, const proto::MetaGraphDef& message) {
  const auto listed = collection_of(message, "variables");
  const auto trainable = collection_of(message, "trainable_variables");
  std::set<std::string> frozen;
  for (const NodeDef& node : message.graph_def().node()) {
    if (attr_of(node, frozen_attr).b()) frozen.insert(node.name());
  }
  for (const Node& node : graph.nodes()) {
    if (node.op().kind != OpKind::variable) continue;
    const std::string& key = node.name();
    const Node read = companion(node, key + "/read", "Identity");
    const std::string initializer =
        listed.contains(key) ? listed.at(key).initializer_name() : key + "/Assign";
    declare_variable({.storage = node,
                      .read = (read ? read : node).output(),
                      .initializer = companion(node, initializer, "Assign"),
                      .trainable = listed.empty()
                                       ? is_floating(node.output().dtype()) && !frozen.contains(key)
                                       : trainable.contains(key)});
  }
}

}  // namespace

Graph build_graph(proto::MetaGraphDef message, const ImportOptions& options) {
  const int node_count = message.graph_def().node_size();
  check_limit(&Limits::graph_nodes, node_count, "a graph of {} nodes", node_count);
  translate_dialects(*message.mutable_graph_def(), options.ops);
  mark_moving_statistics(*message.mutable_graph_def());
  mark_saved_keys(message);
  Graph graph = Importer(*message.mutable_graph_def(), options).build();
  declare_variables(graph, message);
  return graph;
}

}  // namespace gradweave
