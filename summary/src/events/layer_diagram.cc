// A box for each input, for each layer that has none in it, and for each op that joins the results of several
// boxes, such as a residual sum. Any other op between two layers is a part of the edge.
#include "events/layer_diagram.h"

#include <gradweave/core/op.h>

#include <nlohmann/json.hpp>
#include <set>
#include <utility>

#include "core/control.h"
#include "core/graph_notes.h"

namespace gradweave::summary {
namespace {

struct DiagramBox {
  std::string name;
  std::string kind;
  std::set<int> inputs = {};
  bool is_wanted = false;
};

/// A model applies its layers for training and again for inference, which one diagram need not repeat.
std::vector<LayerNote> layers_to_draw(const Graph& graph) {
  std::vector<LayerNote> layers = notes_of(graph).layers;
  if (!std::ranges::all_of(layers, &LayerNote::is_inference))
    std::erase_if(layers, [](const LayerNote& layer) { return layer.scope.starts_with("inference/"); });
  return layers;
}

std::vector<DiagramBox> find_boxes(const std::vector<Node>& nodes, const std::vector<LayerNote>& layers) {
  constexpr int none = -1;
  std::vector<DiagramBox> boxes;
  // By node id: the box that it is in or comes from, and whether it is in any layer.
  std::vector<int> box_of(nodes.size(), none);
  std::vector<bool> is_in_layer(nodes.size());
  for (const LayerNote& layer : layers) {
    std::fill(is_in_layer.begin() + layer.first_node, is_in_layer.begin() + layer.end_node, true);
    if (layer.has_inner_layers || layer.first_node == layer.end_node) continue;
    std::fill(box_of.begin() + layer.first_node, box_of.begin() + layer.end_node,
              static_cast<int>(boxes.size()));
    boxes.push_back({layer.scope, layer.kind, {}, true});
  }
  for (const Node& node : nodes) {
    std::set<int> sources;
    for (const Output& input : node.type() == "Shape" ? std::vector<Output>() : node.inputs()) {
      if (!input.node().name().ends_with("/read")) sources.insert(box_of[input.node().id()]);
    }
    int& box = box_of[node.id()];
    sources.erase(none);
    sources.erase(box);
    const bool is_input = node.op().kind == OpKind::placeholder && node.type() != loop_argument_type;
    if (box != none) {
      boxes[box].inputs.merge(sources);
    } else if (is_input || sources.size() > 1) {
      box = static_cast<int>(boxes.size());
      boxes.push_back(
          {node.name(), is_input ? "input" : std::string(node.type()), sources, is_in_layer[node.id()]});
    } else if (!sources.empty()) {
      box = *sources.begin();
    }
  }
  return boxes;
}

void want_all_sources(std::vector<DiagramBox>& boxes) {
  std::vector<int> pending;
  for (const DiagramBox& box : boxes) {
    if (box.is_wanted) pending.insert(pending.end(), box.inputs.begin(), box.inputs.end());
  }
  while (!pending.empty()) {
    DiagramBox& box = boxes[pending.back()];
    pending.pop_back();
    if (!std::exchange(box.is_wanted, true))
      pending.insert(pending.end(), box.inputs.begin(), box.inputs.end());
  }
}

}  // namespace

std::string layer_diagram(const Graph& graph) {
  using Json = nlohmann::json;
  const std::vector<LayerNote> layers = layers_to_draw(graph);
  std::vector<DiagramBox> boxes =
      layers.empty() ? std::vector<DiagramBox>() : find_boxes(graph.nodes(), layers);
  want_all_sources(boxes);
  if (std::ranges::none_of(boxes, &DiagramBox::is_wanted)) return "";

  // A layer around all others would be the only thing on the first screen.
  const std::string whole =
      layers.back().first_node <= layers[0].first_node ? layers.back().scope + '/' : "/";
  const auto shown = [&](const DiagramBox& box) {
    return box.name.starts_with(whole) ? box.name.substr(whole.size()) : box.name;
  };
  Json listed = Json::array();
  for (DiagramBox& box : boxes) {
    if (!box.is_wanted) continue;
    Json layer, call;
    // TensorBoard takes only ASCII here.
    std::ranges::replace_if(
        box.kind, [](unsigned char letter) { return letter > '~'; }, '?');
    layer["class_name"] = box.kind;
    layer["config"]["name"] = shown(box);
    call["args"] = Json::array();
    for (const int input : box.inputs)
      call["args"].emplace_back()["config"]["keras_history"] = Json::array({shown(boxes[input]), 0, 0});
    layer["inbound_nodes"].push_back(std::move(call));
    listed.push_back(std::move(layer));
  }
  Json model;
  model["class_name"] = "Functional";
  model["config"]["name"] = "";
  model["config"]["layers"] = std::move(listed);
  return model.dump();
}

}  // namespace gradweave::summary
