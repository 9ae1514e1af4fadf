// Random tensors, drawn anew in each run. Each node has a stream of its own, which the graph's seed, the
// node's written name and its inputs decide.
#pragma once

#include <gradweave/ops/integers.h>

namespace gradweave {

struct UniformOptions {
  double low = 0;
  double high = 1;
  DType dtype = DType::float32;
};

struct NormalOptions {
  double mean = 0;
  double stddev = 1;
  DType dtype = DType::float32;
};

Output random_uniform(const Graph& graph, const Integers& shape, UniformOptions options = {},
                      std::string_view name = {});
Output random_normal(const Graph& graph, const Integers& shape, NormalOptions options = {},
                     std::string_view name = {});
/// Draws again where a value is more than two standard deviations from the mean.
Output truncated_normal(const Graph& graph, const Integers& shape, NormalOptions options = {},
                        std::string_view name = {});

/// `count` class numbers for each row of `logits` [rows, classes], as int64 [rows, count].
Output random_categorical(const Output& logits, int64_t count = 1, std::string_view name = {});

}  // namespace gradweave
