#include "graph/quantize/layers.h"

#include <gradweave/ops.h>
#include <gradweave/summary/graph_file.h>

#include <cmath>

#include "core/fail.h"
#include "graph/copy.h"
#include "graph/queries.h"
#include "ops/levels.h"

namespace gradweave::quantization {
namespace {

std::optional<Int8Layer> as_layer(const Node& node) {
  if (is_op(node, {"Conv2D"})) return Int8Layer{node, 0, 1, 3};
  if (is_op(node, {"DepthwiseConv2dNative"})) return Int8Layer{node, 0, 1, 2};
  if (is_op(node, {"Conv2DBackpropInput"})) return Int8Layer{node, 2, 1, 2};
  if (is_op(node, {"MatMul", "BatchMatMul", "BatchMatMulV2"}) && node.input(1).shape().rank() == 2)
    return Int8Layer{node, 0, 1,
                     node.attrs().get(node.type() == "MatMul" ? "transpose_b" : "adj_y", false) ? 0 : 1};
  // The scale of a short row would take as much room as it saves.
  if (is_op(node, {"GatherV2"}) && node.input(0).shape().rank() == 2 && node.input(0).shape()[1] >= 8)
    return Int8Layer{node, -1, 0, 0};
  return std::nullopt;
}

/// Symmetric, so that a zero stays one and no kernel needs to correct for it.
void quantize_weights(const Tensor& weights, Int8Layer& layer) {
  const Shape& shape = weights.shape();
  const int64_t channels = shape[layer.channel_axis];
  int64_t stride = 1;
  for (int axis = layer.channel_axis + 1; axis < shape.rank(); ++axis) stride *= shape[axis];
  std::vector<int64_t> dims(shape.rank(), 1);
  dims[layer.channel_axis] = channels;
  layer.scales = Tensor(DType::float32, Shape(dims));
  layer.levels = Tensor(DType::int8, shape);

  const std::span<float> scales = layer.scales.values<float>();
  for (int64_t place = 0; const float weight : weights.values<float>()) {
    if (!std::isfinite(weight))
      fail("cannot quantise '{}', since one of its weights is {}", layer.node.name(), weight);
    float& scale = scales[place++ / stride % channels];
    scale = std::max(scale, std::abs(weight) / 127);
  }
  std::ranges::replace_if(
      scales, [](float scale) { return !std::isnormal(scale); }, 1.0F);
  auto* levels = static_cast<int8_t*>(layer.levels.data());
  for (int64_t place = 0; const float weight : weights.values<float>())
    *levels++ = static_cast<int8_t>(std::lrint(weight / scales[place++ / stride % channels]));
}

/// The clip is for TensorFlow, whose casts do not saturate.
Output through_bytes(const Output& x, const Int8Layer& layer) {
  const float step = layer.high / 255 - layer.low / 255, scale = std::isnormal(step) ? step : 1;
  const float zero = std::round(-layer.low / scale);
  return (cast(cast(clip_by_value(round(x / scale) + zero, 0, 255), DType::uint8), DType::float32) - zero) *
         scale;
}

/// A channels-first model reads one tensor through transposes of each reader's own.
Output behind_transposes(Output tensor) {
  while (is_op(tensor.node(), {"Transpose"})) tensor = tensor.node().input(0);
  return tensor;
}

class Int8Copy {
 public:
  Int8Copy(const Graph& frozen, std::span<const Int8Layer> layers)
      : copy_(frozen, Graph({.seed = frozen.seed()})) {
    for (const Int8Layer& layer : layers) {
      by_node_[layer.node.id()] = &layer;
      if (layer.data >= 0) by_data_[behind_transposes(layer.node.input(layer.data)).name()] = &layer;
    }
    copy_.adjust_inputs = [this](const Node& node, std::vector<Output>& inputs) { adjust(node, inputs); };
    copy_.add_whole_model([](const Node&) { return false; }, {});
  }

  const Graph& graph() const { return copy_.target(); }

 private:
  void adjust(const Node& node, std::vector<Output>& inputs) {
    if (const auto found = by_node_.find(node.id()); found != by_node_.end()) {
      const Int8Layer& layer = *found->second;
      if (layer.data >= 0) inputs[layer.data] = data_for(node, node.input(layer.data));
      inputs[layer.weights] = weights_for(layer);
    } else if (is_op(node, {"Add", "AddV2", "MaxPool", "ConcatV2"})) {
      // With these on the bytes too, no image between two convolutions need exist as reals.
      for (int place = 0; place < node.input_count(); ++place) {
        const Output input = node.input(place);
        if (input.shape().rank() == 4 && by_data_.contains(behind_transposes(input).name()))
          inputs[place] = data_for(node, input);
      }
    }
  }

  Output data_for(const Node& reader, const Output& original) {
    if (const auto known = made_.find(original.name()); known != made_.end()) return known->second;
    const Node& source = original.node();
    const Scope scope = graph().scope(reader.name() + "_int8/");
    Output& data = made_[original.name()];
    if (!is_op(source, {"Transpose"}))
      return data = through_bytes(copy_[original], *by_data_.at(original.name()));
    const std::vector<Output> inputs{data_for(reader, source.input(0)), copy_[source.input(1)]};
    return data = graph().add(source.op(), inputs, source.attrs()).output();
  }

  Output weights_for(const Int8Layer& layer) {
    Output& weights =
        made_[fmt::format("{} along {}", layer.node.input(layer.weights).name(), layer.channel_axis)];
    const Scope scope = graph().scope(layer.node.name() + "_int8/");
    if (!weights)
      weights = cast(constant(graph(), layer.levels, "weights"), DType::float32) *
                constant(graph(), layer.scales, "scales");
    return weights;
  }

  GraphCopy copy_;
  std::map<int, const Int8Layer*> by_node_;
  /// These two go by the names of the original's tensors.
  std::map<std::string, const Int8Layer*> by_data_;
  std::map<std::string, Output> made_;
};

/// By node id: whether the outputs need it outside the bodies of loops and branches.
std::vector<bool> mark_outer_nodes(const Graph& graph) {
  const std::vector<Node> nodes = graph.nodes();
  std::vector<bool> is_outer(nodes.size());
  for (const NamedTensor& output : graph.outputs()) is_outer[output.tensor.node().id()] = true;
  for (size_t id = nodes.size(); id-- > 0;) {
    if (!is_outer[id]) continue;
    for (const Output& input : outer_inputs(nodes[id])) is_outer[input.node().id()] = true;
  }
  return is_outer;
}

}  // namespace

std::vector<Int8Layer> find_layers(const Graph& frozen) {
  const std::vector<bool> is_outer = mark_outer_nodes(frozen);
  std::vector<bool> is_weight(is_outer.size());
  // Weights that are cast from bytes are quantised already.
  const auto carries_weights = [&](const Output& x) {
    return is_weight[x.node().id()] && !is_byte(x.dtype());
  };
  std::vector<Int8Layer> layers;
  for (const Node& node : frozen.nodes()) {
    is_weight[node.id()] = is_foldable(node) && std::ranges::all_of(node.inputs(), carries_weights);
    std::optional<Int8Layer> layer =
        is_outer[node.id()] && !is_weight[node.id()] ? as_layer(node) : std::nullopt;
    const Output weights = layer ? node.input(layer->weights) : Output();
    if (!weights || !is_weight[weights.node().id()] || weights.dtype() != DType::float32 ||
        weights.shape().size() <= 0)
      continue;
    quantize_weights(Session(frozen, {.threads = 1, .rewrite = false}).run(weights), *layer);
    layers.push_back(std::move(*layer));
  }
  return layers;
}

Graph with_int8_layers(const Graph& frozen, std::span<const Int8Layer> layers) {
  const Graph graph = Int8Copy(frozen, layers).graph();
  // Freezing drops the float32 weights.
  Session session(graph, {.threads = 1});
  return freeze(session, tensors_in(graph.outputs()));
}

}  // namespace gradweave::quantization
