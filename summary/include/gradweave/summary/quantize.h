// Trained models in int8.
#pragma once

#include <gradweave/core/session.h>

namespace gradweave {

struct QuantizeOptions {
  /// Layers stay in float32, the most harmful first, until no output moves further than this.
  double tolerance = 0.05;
  /// The rows in one run, unless the graph fixes their number.
  int64_t batch_size = 32;
};

struct Quantized {
  struct Movement {
    std::string output;
    /// On the samples: the root mean square of the change over that of the output. For an output that is not
    /// real, the share of its elements that changed.
    double distance;
  };

  /// Frozen, with the inputs and outputs of the original.
  Graph graph;
  /// The names of the nodes that have int8 weights, and of those that were left as they are.
  std::vector<std::string> int8_layers;
  std::vector<std::string> float_layers;
  std::vector<Movement> movements;
};

/// Gives the products, convolutions and embeddings of a model without variables int8 weights with a scale
/// for each channel, and uint8 inputs with the range that they have on `samples`. Those are rows of real data
/// for each input; a few hundred will do. Loops and branches stay in float32. Throws if there is no such
/// layer.
Quantized quantize(const Graph& model, const Feeds& samples, const QuantizeOptions& options = {});

}  // namespace gradweave
