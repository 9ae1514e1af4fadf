#include "graph/board/board_graph.h"

#include "graph/board/board_names.h"
#include "graph/board/palette.h"
#include "graph/tensorflow/attr_proto.h"
#include "graph/tensorflow/wiring.h"

namespace gradweave {
namespace {

constexpr const char* line_attr = "_gradweave_line";
/// On a node that is drawn under another name than its own.
constexpr const char* own_name_attr = "_gradweave_name";

void rename_nodes(proto::GraphDef& message, const NewNames& names) {
  if (names.empty()) return;
  for (proto::NodeDef& node : *message.mutable_node()) {
    if (const auto entry = names.find(node.name()); entry != names.end()) node.set_name(entry->second);
    for (std::string& input : *node.mutable_input()) {
      const auto entry = names.find(InputName(input).node);
      if (entry != names.end())
        input.replace(input.starts_with('^') ? 1 : 0, entry->first.size(), entry->second);
    }
  }
}

}  // namespace

proto::GraphDef to_board_graph(const Graph& graph, Constants constants) {
  proto::GraphDef message = to_graph_def(graph, constants);
  const NewNames names = names_on_board(graph);
  std::map<std::string, Node, std::less<>> by_shown_name;
  for (proto::NodeDef& node : *message.mutable_node()) {
    // The parts of a node that is lowered for TensorFlow are not in the graph.
    if (!graph.contains(node.name())) continue;
    const auto shown = names.find(node.name());
    const Node original = graph.node(node.name());
    by_shown_name[shown == names.end() ? node.name() : shown->second] = original;
    if (const std::string line = original.line(); !line.empty()) set_attr(node, line_attr, line);
    if (shown != names.end()) set_attr(node, own_name_attr, node.name());
  }
  rename_nodes(message, names);
  add_palette(message, [&](const std::string& input) {
    const InputName source(input);
    const auto entry = by_shown_name.find(source.node);
    return entry == by_shown_name.end() ? Output() : entry->second.output(source.output);
  });
  return message;
}

void undo_board_changes(proto::GraphDef& message) {
  remove_palette(message);
  NewNames names;
  for (proto::NodeDef& node : *message.mutable_node()) {
    if (const proto::AttrValue& own = attr_of(node, own_name_attr); own.has_s()) names[node.name()] = own.s();
    // We have no such op, so a run that needs the value stops and says this.
    if (attr_of(node, left_out_attr).b()) node.set_op("ConstantLeftOutOfLog");
    for (const char* name : {line_attr, own_name_attr, left_out_attr}) erase_attr(node, name);
  }
  rename_nodes(message, names);
}

}  // namespace gradweave
