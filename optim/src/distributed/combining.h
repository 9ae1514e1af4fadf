// The nodes that join the ranks of a training. For a process that is alone, these add nothing to the graph.
#pragma once

#include <gradweave/optim/optimizer.h>

#include "optim/ranks.h"

namespace gradweave {

using detail::Combine;

/// The sum or the mean of each of `values` over the ranks.
std::vector<Output> combine(const World& world, std::vector<Output> values, Combine how);

/// The mean of each gradient over the ranks. One that is made from such means alone stays as it is.
std::vector<Gradient> averaged(const World& world, std::vector<Gradient> gradients);

/// In place of BatchNorm's `updates`, nodes that move its statistics by the mean of the ranks' moves.
std::vector<Node> averaged_statistics(const World& world, std::vector<Node> writes);

}  // namespace gradweave
