#pragma once

#include <filesystem>

#include "workloads.h"

namespace gradweave::bench {

struct Settings {
  /// MNIST's folder. Without it, the demos' search finds one.
  std::optional<std::filesystem::path> data;
  double seconds = 2;
  int threads = 0;
  bool profile = false;
  bool time_tasks = false;
};

/// The images or tokens, and the labels, of all the batches that a workload goes round.
std::pair<Tensor, Tensor> load_batches(const Workload& workload, const Settings& settings);

struct Timing {
  double ms;
  /// Arithmetic of the textbook algorithms in one step.
  double flops;
};

Timing time_workload(const Workload& workload, const Settings& settings);

}  // namespace gradweave::bench
