// Weights for the values of a loss or a metric. Their shape is the start of the values', or they are absent.
#pragma once

#include <gradweave/core/node.h>

namespace gradweave {

/// `values` times `weights`. Either may be absent.
Output weighed(const Output& values, const Output& weights);

/// What a mean over all axes was taken of, if `values` is such a mean. Throws for any other scalar.
Output before_mean(const Output& values);

/// The weighted sum over all axes but the last, as float64.
Output tally(const Output& values, const Output& weights);

}  // namespace gradweave
