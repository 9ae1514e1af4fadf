#include "watch/watched_layers.h"

#include <set>

#include "core/control.h"
#include "ops/identity.h"

namespace gradweave {
namespace {

/// A loop's body cannot be fetched from outside, so a loop counts as one op.
std::vector<Output> inputs_outside_bodies(const Node& node) {
  std::vector<Output> inputs = node.inputs();
  if (node.op().kind == OpKind::control)
    inputs.resize(ControlLayout(node.type(), node.attrs(), inputs.size()).arguments);
  return inputs;
}

bool is_activation_function(const Node& node) {
  return is_op(node, {"Relu", "Relu6", "LeakyRelu", "Elu", "Softplus", "Tanh", "Sigmoid"});
}

/// The last axis, unless an import has turned the layer's result, as it does for ONNX's channels-first
/// images.
int unit_axis_of(const Output& activation) {
  Node node = activation.node();
  while (is_activation_function(node) ||
         is_op(node, {"Add", "AddV2", "Mul", "Identity", "Minimum", "Maximum"}))
    node = node.input(0).node();
  const Tensor order = is_op(node, {"Transpose"}) ? node.input(1).known_value() : Tensor();
  if (!order || order.size() != activation.shape().rank()) return -1;
  const std::vector<int64_t> axes = order.to_vector<int64_t>();
  return static_cast<int>(std::ranges::max_element(axes) - axes.begin());
}

/// Who reads what on the way to a loss.
class ForwardFlow {
 public:
  explicit ForwardFlow(const Output& loss)
      : nodes_(loss.graph().nodes()), reads_(nodes_.size()), is_fed_(nodes_.size()) {
    for (int id = loss.node().id(); id >= 0; --id) {
      if (id != loss.node().id() && reads_[id].empty()) continue;
      for (const Output& input : inputs_outside_bodies(nodes_[id]))
        reads_[input.node().id()].push_back({input, nodes_[id]});
    }
    for (const Node& node : nodes_) {
      is_fed_[node.id()] =
          node.op().kind == OpKind::placeholder ||
          std::ranges::any_of(node.inputs(), [&](const Output& input) { return is_fed_[input.node().id()]; });
    }
  }

  /// The first node in which the variable meets the data, or no node. In a graph without feeds, its first
  /// reader.
  Node use_of(const Variable& variable) const {
    const Node& read = variable.node();
    std::set<int> reached{variable.ref().node().id()};
    for (auto id = reached.begin(); id != reached.end(); ++id) {
      if (is_fed_[*id]) return nodes_[*id];
      for (const Read& next : reads_[*id]) reached.insert(next.reader.id());
    }
    return reads_[read.id()].empty() ? Node() : reads_[read.id()].back().reader;
  }

  /// Call it with all results of `use_of`, before what follows.
  void set_uses(std::set<int> uses) {
    uses_ = std::move(uses);
    is_before_use_.resize(nodes_.size());
    for (size_t id = nodes_.size(); id-- > 0;) {
      is_before_use_[id] = std::ranges::any_of(reads_[id], [&](const Read& read) {
        return uses_.contains(read.reader.id()) || is_before_use_[read.reader.id()];
      });
    }
  }

  bool is_hidden(const Node& node) const { return is_before_use_[node.id()]; }

  /// The activation function that follows the node, or else the node's own result.
  Output activation_after(const Node& use) const {
    constexpr int most_hops = 6;
    Node node = use;
    for (int hop = 0; hop < most_hops && (node = only_reader_of(node)); ++hop) {
      if (is_activation_function(node)) return node.output();
      // It stops at the next layer, and at a loss, whose ReLU may well give 0.
      if (!is_op(node, {"Add", "AddV2", "BiasAdd", "Identity", "Reshape"}) &&
          (uses_.contains(node.id()) || !is_hidden(node)))
        break;
    }
    for (const Read& read : reads_[use.id()]) {
      if (is_floating(read.tensor.dtype())) return read.tensor;
    }
    return {};
  }

 private:
  struct Read {
    Output tensor;
    Node reader;
  };

  Node only_reader_of(const Node& node) const {
    Node only;
    for (const Read& read : reads_[node.id()]) {
      if (is_op(read.reader, {"Shape"})) continue;
      if (only) return {};
      only = read.reader;
    }
    return only;
  }

  std::vector<Node> nodes_;
  /// By the id of the node that is read, the latest reader first.
  std::vector<std::vector<Read>> reads_;
  std::vector<bool> is_fed_;
  std::set<int> uses_;
  std::vector<bool> is_before_use_;
};

struct UsedWeight {
  WatchedWeight weight;
  Node use;
};

std::vector<UsedWeight> weights_in_order(const Graph& graph, const Differentiation& training,
                                         const ForwardFlow& flow) {
  std::set<int> trained;
  for (const Differentiation& any : notes_of(graph).differentiations) {
    for (const auto& [storage, gradient] : any.gradients) {
      if (gradient) trained.insert(storage);
    }
  }
  std::vector<UsedWeight> weights;
  for (const Variable& variable : graph.variables()) {
    const auto entry = training.gradients.find(variable.ref().node().id());
    if (entry == training.gradients.end() ||
        (!entry->second && (!variable.trainable() || trained.contains(entry->first))))
      continue;
    Output gradient = entry->second ? entry->second->in(graph) : Output();
    // Fetching the sum would lay the whole table out.
    if (gradient && is_op(gradient.node(), {"UnsortedSegmentSum"})) gradient = gradient.node().input(0);
    weights.push_back({{variable, gradient}, flow.use_of(variable)});
  }
  std::ranges::stable_sort(weights, {}, [](const UsedWeight& one) {
    return one.use ? one.use.id() : one.weight.variable.node().id();
  });
  return weights;
}

}  // namespace

std::vector<WatchedLayer> find_layers(const Graph& graph, const Differentiation& training) {
  ForwardFlow flow(training.loss.in(graph));
  const std::vector<UsedWeight> weights = weights_in_order(graph, training, flow);
  std::set<int> uses;
  for (const UsedWeight& one : weights) {
    if (one.use) uses.insert(one.use.id());
  }
  flow.set_uses(std::move(uses));

  std::vector<WatchedLayer> layers;
  // By scope, the places of its layers. An activation function ends one, and the next weight begins another.
  std::map<std::string, std::vector<size_t>> by_scope;
  for (const auto& [weight, use] : weights) {
    const std::string key = present_name(notes_of(graph), weight.variable.key());
    std::vector<size_t>& places = by_scope[key.substr(0, key.rfind('/') + 1)];
    const Output last = places.empty() ? Output() : layers[places.back()].activation;
    if (places.empty() ||
        (last && use && is_activation_function(last.node()) && last.node().id() < use.id())) {
      places.push_back(layers.size());
      layers.push_back({key});
    }
    WatchedLayer& layer = layers[places.back()];
    layer.weights.push_back(weight);
    if (!use) continue;
    layer.activation = flow.activation_after(use);
    layer.unit_axis = layer.activation ? unit_axis_of(layer.activation) : -1;
    layer.is_hidden = layer.activation && flow.is_hidden(layer.activation.node());
  }
  for (const auto& [scope, places] : by_scope) {
    if (!scope.empty() && places.size() == 1) layers[places[0]].name = scope.substr(0, scope.size() - 1);
  }
  return layers;
}

}  // namespace gradweave
