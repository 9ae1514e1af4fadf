#pragma once

#include <cstdint>

namespace gradweave {

/// How much a graph or a file may ask for. More is an Error, thrown before the memory is taken. The defaults
/// lie far above real use; lower them before you load files from strangers.
struct Limits {
  /// The dimensions of one tensor. TensorFlow's formats allow no more than this default.
  int64_t rank = 254;
  /// One tensor. For one without elements, each dimension of 0 counts as 1.
  int64_t tensor_bytes = int64_t{1} << 36;
  /// The working memory of one run.
  int64_t run_bytes = int64_t{1} << 38;
  int64_t graph_nodes = 10'000'000;
  /// One event, graph file or checkpoint index. Protobuf allows no more than this default.
  int64_t record_bytes = (int64_t{1} << 31) - 1;
  /// What one gzip file or .npz archive unpacks to.
  int64_t unpacked_bytes = int64_t{1} << 35;
  /// What one graph or event file gains in memory from tensors that spell one value for many elements.
  int64_t repeated_bytes = int64_t{1} << 30;
  /// The steps of all loops in one run. A loop looks at it anew in each step, so another thread can stop one.
  int64_t loop_steps = 100'000'000;
};

/// The limits hold for the whole process. Any thread may call these.
Limits limits();
/// Returns the limits that it replaces.
Limits set_limits(const Limits& wanted);

}  // namespace gradweave
