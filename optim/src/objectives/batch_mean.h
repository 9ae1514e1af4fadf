#pragma once

#include <gradweave/core/node.h>

namespace gradweave {

/// Whether the means of `values` over batches, weighted by rows, add up to their mean over all rows. They do
/// for values of single rows and for a mean of those, but not for a ratio of two counts.
bool adds_up_over_batches(const Output& values, const Output& predictions, const Output& targets);

}  // namespace gradweave
