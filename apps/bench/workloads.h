#pragma once

#include <gradweave/gradweave.h>

namespace gradweave::bench {

/// A model and its batch. peers.py builds the same from these fields, which `--list` prints.
struct Workload {
  std::string name;
  /// "mnist" for real digits; otherwise the batches are random.
  std::string data;
  /// With the batch first.
  std::vector<int64_t> input;
  /// Separated by spaces: `conv:SIZE:STRIDE:same|valid:FILTERS`, `pool:SIZE:STRIDE`, `dense:UNITS` and
  /// `dropout:RATE`, with a ReLU after each layer with weights but the last. Or `resnet20`, or `transformer`.
  std::string layers;
  /// "sgd", "adam", or "none" for inference.
  std::string optimizer;
  double rate = 0;
  /// Whether it runs only when it is named.
  bool is_extra = false;
};

const std::vector<Workload>& workloads();

/// The logits of the workload's model for `x`.
Output build_model(const Workload& workload, const Output& x);

}  // namespace gradweave::bench
