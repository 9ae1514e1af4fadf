#include "graph/tensorflow/import.h"

#include <set>

#include "core/graph_notes.h"
#include "core/limit_checks.h"
#include "core/structural_ops.h"
#include "graph/board/board_graph.h"
#include "graph/tensorflow/attr_proto.h"
#include "graph/tensorflow/control/frames.h"
#include "graph/tensorflow/control/inlining.h"
#include "graph/tensorflow/dialects.h"
#include "graph/tensorflow/importer.h"
#include "graph/tensorflow/known_ops.h"
#include "graph/tensorflow/saver_keys.h"
#include "graph/tensorflow/wiring.h"
#include "ops/moving_statistics.h"
#include "wire/messages.h"

namespace gradweave {
namespace {

using proto::NodeDef;

/// So that an optimizer moves them, as it does those of our own layers.
void mark_moving_statistics(proto::GraphDef& graph) {
  const std::unordered_map<std::string_view, int> places = index_nodes(graph);
  for (NodeDef& node : *graph.mutable_node()) {
    if ((node.op() != "AssignSub" && node.op() != "Assign") || node.input().empty()) continue;
    const std::string gamma = gamma_of_statistic(InputName(node.input(0)).node);
    if (places.contains(gamma)) set_attr(node, moving_statistic_attr, true);
  }
}

GraphNotes notes_in(const proto::GraphDef& graph) {
  GraphNotes notes;
  for (const NodeDef& node : graph.node()) {
    const auto& names = attr_of(node, renamed_scopes_attr).list().s();
    for (int place = 0; place + 1 < names.size(); place += 2)
      notes.renamed_scopes[names[place]] = names[place + 1];
  }
  return notes;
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
  undo_board_changes(*message.mutable_graph_def());
  GraphNotes notes = notes_in(message.graph_def());
  const Redirections results = inline_all_calls(message, options.ops);
  raise_frames(*message.mutable_graph_def());
  translate_dialects(*message.mutable_graph_def(), options.ops);
  mark_moving_statistics(*message.mutable_graph_def());
  mark_saved_keys(message);
  Graph graph = tf::Importer(*message.mutable_graph_def(), options).build();
  for (const auto& [name, tensor] : results) {
    const InputName call(name), source(tensor);
    if (!graph.contains(call.node) || graph.node(call.node).type() != "NoOp" ||
        !graph.contains(source.node) || source.output >= graph.node(source.node).output_count())
      continue;
    graph.alias(name, graph.tensor(tensor));
    if (call.output == 0) graph.alias(call.node, graph.tensor(tensor));
  }
  declare_variables(graph, message);
  notes_of(graph) = std::move(notes);
  return graph;
}

}  // namespace gradweave
