#include "graph/tensorflow/wiring.h"

#include "core/fail.h"
#include "wire/bytes.h"

namespace gradweave {
namespace {

bool closes_loop(const proto::NodeDef& from, const proto::NodeDef& to) {
  return from.op().ends_with("NextIteration") && to.op().ends_with("Merge");
}

/// Depth first, with a stack of its own, since chains can be of any length.
std::vector<int> sort_nodes(const proto::GraphDef& graph, const Wiring& wiring) {
  enum class Mark { unseen, open, done };
  struct Visit {
    int node;
    size_t parents_seen = 0;
  };
  std::vector<Mark> marks(graph.node_size(), Mark::unseen);
  std::vector<Visit> path;
  std::vector<int> order;
  const auto enter = [&](int node) {
    if (marks[node] == Mark::open) fail("the node '{}' depends on itself", graph.node(node).name());
    if (marks[node] == Mark::done) return;
    marks[node] = Mark::open;
    path.push_back({node});
  };
  for (int root = 0; root < graph.node_size(); ++root) {
    for (enter(root); !path.empty();) {
      const int node = path.back().node;
      const size_t parent = path.back().parents_seen++;
      const std::vector<Wire>& inputs = wiring.inputs[node];
      if (parent < inputs.size()) {
        enter(inputs[parent].node);
      } else if (parent < inputs.size() + wiring.control_inputs[node].size()) {
        enter(wiring.control_inputs[node][parent - inputs.size()]);
      } else {
        marks[node] = Mark::done;
        order.push_back(node);
        path.pop_back();
      }
    }
  }
  return order;
}

}  // namespace

InputName::InputName(std::string_view text) : is_control(text.starts_with('^')) {
  const size_t colon = std::min(text.rfind(':'), text.size());
  node = text.substr(0, colon).substr(is_control ? 1 : 0);
  if (colon == text.size()) return;
  output = parse_integer<int>(text.substr(colon + 1)).value_or(-1);
  if (output < 0) fail("the input '{}' is not of the form node, node:index or ^node", text);
}

std::unordered_map<std::string_view, int> index_nodes(const proto::GraphDef& graph) {
  std::unordered_map<std::string_view, int> places;
  for (int place = 0; const proto::NodeDef& node : graph.node()) {
    if (!places.emplace(node.name(), place++).second) fail("two nodes are named '{}'", node.name());
  }
  return places;
}

Wiring trace_wiring(const proto::GraphDef& graph) {
  const std::unordered_map<std::string_view, int> places = index_nodes(graph);
  Wiring wiring;
  for (const proto::NodeDef& node : graph.node()) {
    std::vector<Wire>& inputs = wiring.inputs.emplace_back();
    std::vector<int>& controls = wiring.control_inputs.emplace_back();
    for (const std::string& text : node.input()) {
      const InputName input(text);
      const auto source = places.find(input.node);
      if (source == places.end()) fail("the node '{}' reads '{}', which does not exist", node.name(), text);
      if (input.is_control) {
        controls.push_back(source->second);
      } else if (!closes_loop(graph.node(source->second), node)) {
        inputs.push_back({source->second, input.output});
      }
    }
  }
  wiring.order = sort_nodes(graph, wiring);
  return wiring;
}

}  // namespace gradweave
