#include "graph/tensorflow/saver_keys.h"

#include <set>

#include "checkpoint/restoration.h"
#include "graph/tensorflow/attr_proto.h"
#include "graph/tensorflow/wiring.h"

namespace gradweave {
namespace {

/// A key, and a slice of it or "".
using SavedPlace = std::pair<std::string, std::string>;

class SaverNodes {
 public:
  explicit SaverNodes(const proto::GraphDef& graph) : graph_(graph), wiring_(trace_wiring(graph)) {}

  /// By place: whether a run of the node `name` needs it. Without such a node, all count.
  std::vector<bool> needed_by(std::string_view name) const {
    std::vector<bool> is_needed(graph_.node_size());
    for (auto place = wiring_.order.rbegin(); place != wiring_.order.rend(); ++place) {
      if (graph_.node(*place).name() == name) is_needed[*place] = true;
      if (!is_needed[*place]) continue;
      for (const Wire wire : wiring_.inputs[*place]) is_needed[wire.node] = true;
      for (const int control : wiring_.control_inputs[*place]) is_needed[control] = true;
    }
    if (std::ranges::count(is_needed, true) == 0) is_needed.flip();
    return is_needed;
  }

  /// If the node assigns a restored tensor to a variable: the variable's place, and where the tensor is from.
  std::optional<std::pair<int, SavedPlace>> restored_by(int place) const {
    const std::vector<Wire>& inputs = wiring_.inputs[place];
    if (graph_.node(place).op() != "Assign" || inputs.size() != 2) return {};
    Wire value = inputs[1];
    for (int hop = 0;
         hop < 4 && graph_.node(value.node).op() == "Identity" && !wiring_.inputs[value.node].empty(); ++hop)
      value = wiring_.inputs[value.node][0];
    const std::vector<Wire>& lists = wiring_.inputs[value.node];
    if (graph_.node(value.node).op() != "RestoreV2" || lists.size() != 3) return {};
    const std::string key = entry(lists[1], value.output);
    if (key.empty()) return {};
    return {{inputs[0].node, {key, entry(lists[2], value.output)}}};
  }

 private:
  /// A constant's last string stands for all that follow it.
  std::string entry(Wire list, int index) const {
    const auto& strings = attr_of(graph_.node(list.node), "value").tensor().string_val();
    return strings.empty() ? "" : strings[std::min(index, strings.size() - 1)];
  }

  const proto::GraphDef& graph_;
  Wiring wiring_;
};

}  // namespace

void mark_saved_keys(proto::MetaGraphDef& message) {
  proto::GraphDef& graph = *message.mutable_graph_def();
  if (std::ranges::count(graph.node(), "RestoreV2", &proto::NodeDef::op) == 0) return;
  const SaverNodes saver(graph);
  const std::vector<bool> is_needed = saver.needed_by(message.saver_def().restore_op_name());
  std::map<int, std::set<SavedPlace>> places;
  for (int place = 0; place < graph.node_size(); ++place) {
    if (const auto restored = is_needed[place] ? saver.restored_by(place) : std::nullopt)
      places[restored->first].insert(restored->second);
  }
  if (places.empty()) return;
  for (int place = 0; place < graph.node_size(); ++place) {
    proto::NodeDef& node = *graph.mutable_node(place);
    // Where several Savers disagree and the file names none of them, the variable's name decides.
    if (node.op() != "VariableV2" || places[place].size() > 1) continue;
    const auto [key, slice] = places[place].empty() ? SavedPlace() : *places[place].begin();
    if (key != node.name()) set_attr(node, saved_key_attr, key);
    if (!slice.empty()) set_attr(node, saved_slice_attr, slice);
  }
}

}  // namespace gradweave
