// The nodes that can have int8 weights, and the graph in which some of them do.
#pragma once

#include <gradweave/core/graph.h>

namespace gradweave::quantization {

struct Int8Layer {
  Node node;
  /// The places of these among the node's inputs. An embedding has no data, and so -1.
  int data;
  int weights;
  /// Of the weights: each entry along it has a scale of its own.
  int channel_axis;

  /// The range of the data, which includes zero.
  float low = 0;
  float high = 0;
  /// The weights as int8, and their scales, which broadcast against them.
  Tensor levels = {};
  Tensor scales = {};
};

/// Those outside loops and branches that the outputs need, with their weights quantised.
std::vector<Int8Layer> find_layers(const Graph& frozen);

Graph with_int8_layers(const Graph& frozen, std::span<const Int8Layer> layers);

}  // namespace gradweave::quantization
