#pragma once

#include <gradweave/summary/events.h>

namespace gradweave::summary {

/// Counts the finite values in TensorFlow's buckets, each of which is 1.1 times as wide as the one before.
/// Runs of empty buckets are joined, and those at the ends dropped, so both of TensorBoard's loaders agree.
Histogram make_histogram(const Tensor& values);

}  // namespace gradweave::summary
