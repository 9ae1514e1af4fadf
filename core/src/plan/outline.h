#pragma once

#include "plan/passes.h"

namespace gradweave::plan {

/// What all plans of a request have in common, whatever its feeds' shapes, as long as `may_be_shape` says the
/// same of each feed. It is compact, since a plan is made while the caches hold the last run's data, not the
/// graph.
///
/// Values are numbered: the feeds, and then the nodes' outputs.
struct Outline {
  struct Input {
    int value;
    InputUse use;
  };
  struct Entry {
    const detail::NodeRecord* node;
    const OpDef* op;
    /// The same address for all nodes of one op whose attributes are equal.
    const Attrs* attrs;
    /// Set for a constant. Small ones that are equal have one entry.
    Tensor constant;
    int id;
    int first_input;
    int input_count;
    int first_output;
    int output_count;
    int write_count;
    /// Whether its value decides a shape.
    bool decides;
    bool has_open_shape;
  };

  std::span<const Input> inputs_of(const Entry& entry) const {
    return std::span(inputs).subspan(entry.first_input, entry.input_count);
  }

  /// Inputs first.
  std::vector<Entry> nodes;
  std::vector<Input> inputs;
  int value_count = 0;
  /// The feeds' places, in the order of their tensors in the graph.
  std::vector<size_t> feeds;
  std::unordered_set<size_t> deciding_feeds;
  /// The value of each fetch, with its node.
  std::vector<std::pair<int, int>> fetches;
  std::vector<Entry> targets;
  Versions versions;
  /// Set if the fetches and targets are the stage's, and not yet the request's.
  std::optional<Stage> stage;
};

}  // namespace gradweave::plan
