#include "graph/weights.h"

#include <cmath>
#include <set>

#include "checkpoint/conversion.h"
#include "core/fail.h"
#include "graph/copy.h"
#include "graph/onnx/dtypes.h"
#include "graph/queries.h"

namespace gradweave {
namespace {

/// Whether the input's elements come out as they are, in other places.
bool hands_on(const Node& node, int input) {
  if (is_op(node, {"ConcatV2", "Pack"})) return true;
  if (is_op(node, {"Split"})) return input == 1;
  return input == 0 &&
         is_op(node, {"Identity", "Reshape", "ExpandDims", "Squeeze", "Transpose", "Slice", "StridedSlice",
                      "SplitV", "Unpack", "BroadcastTo", "Tile", "ReverseV2", "EnsureShape", "Cast"});
}

/// It has numbers that stand for minus infinity, or is a matrix of nothing but 0 and 1.
bool is_mask(const Tensor& value) {
  const std::vector<float> elements = value.to_vector<float>();
  const auto count = [&](float number) { return std::ranges::count(elements, number); };
  const auto is_wide = [](int64_t dim) { return dim > 1; };
  return std::ranges::any_of(elements, [](float element) { return !(std::abs(element) < 1e4F); }) ||
         (std::ranges::count_if(value.shape().dims(), is_wide) > 1 && count(0) > 0 && count(1) > 0 &&
          count(0) + count(1) == value.size());
}

/// What the nodes are, as far as that follows from their inputs.
struct Sources {
  explicit Sources(const std::vector<Node>& nodes) : is_fed(nodes.size()), is_learned(nodes.size()) {
    for (const Node& node : nodes) {
      is_fed[node.id()] = node.op().kind == OpKind::placeholder;
      for (const Output& input : node.inputs()) {
        is_fed[node.id()] = is_fed[node.id()] || is_fed[input.node().id()];
        is_learned[node.id()] = is_learned[node.id()] || is_learned[input.node().id()];
      }
      if (is_op(node, {"Shape", "Size"})) is_fed[node.id()] = is_learned[node.id()] = false;
      if (is_product(node) || is_op(node, {"GatherV2", "Mean", "LoopArgument"})) is_learned[node.id()] = true;
    }
  }

  static bool is_product(const Node& node) {
    return is_op(node, {"MatMul", "BatchMatMul", "BatchMatMulV2", "Conv2D", "DepthwiseConv2dNative",
                        "Conv2DBackpropInput"});
  }

  std::vector<bool> is_fed;
  /// It comes after a product, a look-up or a norm, and so is no longer the input being scaled.
  std::vector<bool> is_learned;
};

/// `leads_on` tells whether the node's own result is used as a weight would be.
bool uses_as_weight(const Node& node, int input, const Sources& sources, bool leads_on) {
  if (hands_on(node, input))
    return leads_on ||
           (is_op(node, {"ConcatV2"}) && sources.is_learned[node.id()] && sources.is_fed[node.id()]);
  if (is_op(node, {"GatherV2"})) return input == 0 && (leads_on || sources.is_fed[node.id()]);
  if (is_op(node, {"FusedBatchNormV3"})) return input == 1 || input == 2;
  if (Sources::is_product(node)) return leads_on || sources.is_fed[node.id()];
  if (is_op(node, {"Sub"})) return input == 0 && leads_on;
  if (!is_op(node, {"BiasAdd", "Add", "AddV2", "Mul"})) return false;
  return sources.is_fed[node.id()] ? sources.is_learned[node.id()] : leads_on;
}

}  // namespace

std::vector<bool> find_weights(const Graph& graph) {
  const std::vector<Node> nodes = graph.nodes();
  const Sources sources(nodes);
  std::vector<bool> is_used(nodes.size()), weights(nodes.size());
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    const int id = node->id();
    for (int input = 0; input < node->input_count(); ++input) {
      const int source = node->input(input).node().id();
      if (uses_as_weight(*node, input, sources, is_used[id])) is_used[source] = true;
    }
    if (!is_used[id] || !is_op(*node, {"Const"})) continue;
    const auto& value = node->attrs().get<Tensor>("value");
    weights[id] =
        is_floating(value.dtype()) && value.shape().rank() > 0 && value.size() > 0 && !is_mask(value);
  }
  return weights;
}

Initializer starting_at(const Tensor& value) {
  return [value](const Graph& graph, const Shape&, DType dtype) {
    return shared_constant(graph, value.cast(dtype));
  };
}

Graph thaw(const Graph& graph) {
  if (!graph.variables().empty()) fail("it has variables already, so leave `trainable` off and restore them");
  const std::vector<bool> weights = find_weights(graph);
  GraphCopy copy(graph, Graph({.seed = graph.seed()}));
  copy.add_whole_model([&](const Node& node) { return weights[node.id()]; },
                       [&](const Node& node) -> Output {
                         const Output old = node.output();
                         return variable(copy.target(), node.name() + '/', old.shape(), starting_at(node),
                                         {.dtype = old.dtype()});
                       });
  return copy.target();
}

Graph with_weights(const Graph& graph, const Checkpoint& checkpoint) {
  if (!graph.variables().empty()) fail("it has variables, so leave `weights` off and restore them");
  const detail::CheckpointReader& reader = detail::CheckpointReader::of(checkpoint);
  const std::string source = checkpoint.prefix().string();
  const std::vector<bool> weights = find_weights(graph);
  std::map<int, Tensor> values;
  std::set<std::string> taken;
  for (const Node& node : graph.nodes()) {
    const Conversion saved = Conversion::for_constant(reader, node, node.name());
    if (saved.terms.empty()) {
      if (!weights[node.id()]) continue;
      fail(
          "the checkpoint '{}' does not fit the model: it lacks the weight '{}'. An exporter may have folded "
          "or "
          "renamed that",
          source, node.name());
    }
    const Output old = node.output();
    if (const CheckpointEntry entry = saved.result(old.dtype());
        entry.dtype != old.dtype() || entry.shape != old.shape()) {
      fail("'{}' is {} {} in the model, but {} {} in the checkpoint '{}'", node.name(), old.dtype(),
           old.shape(), entry.dtype, entry.shape, source);
    }
    values[node.id()] = saved.read(reader, old.dtype());
    taken.insert(saved.terms[0]->key);
  }
  if (values.empty()) fail("the checkpoint '{}' names none of the model's constants", source);
  for (const auto& [key, dtype, shape] : checkpoint.entries()) {
    // Keys with slashes are not PyTorch's, and belong to an optimizer or to `fit`.
    if (shape.rank() == 0 && is_floating(onnx::widened(dtype)) && !taken.contains(key) &&
        key.find('/') == key.npos)
      warn(fmt::format("the scalar '{}' of '{}' is left out; an ONNX model keeps its own scalars", key,
                       source));
  }

  GraphCopy copy(graph, Graph({.seed = graph.seed()}));
  copy.add_whole_model([&](const Node& node) { return values.contains(node.id()); },
                       [&](const Node& node) {
                         return shared_constant(copy.target(), values.at(node.id()), node.name() + '/');
                       });
  return copy.target();
}

}  // namespace gradweave
