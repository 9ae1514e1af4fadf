// Finding the layers of any graph by its data flow, be they Layer objects or variables in scopes.
#pragma once

#include "core/graph_notes.h"

namespace gradweave {

struct WatchedWeight {
  Variable variable;
  /// No tensor if the loss does not depend on the variable. For a look-up, only the rows that are not zero.
  Output gradient;
};

struct WatchedLayer {
  /// The scope of its variables, or where that does not tell it from others, the first one's key.
  std::string name;
  std::vector<WatchedWeight> weights = {};
  /// Its result, after the ReLU, tanh or the like that follows. No tensor if the loss does not need one.
  Output activation = {};
  /// The axis of the activation that has its units or channels.
  int unit_axis = -1;
  /// Whether a later layer reads it.
  bool is_hidden = false;
};

/// In the order of the forward pass. Frozen variables, and those that only another loss trains, are left out.
std::vector<WatchedLayer> find_layers(const Graph& graph, const Differentiation& training);

}  // namespace gradweave
