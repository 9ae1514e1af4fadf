// The moving statistics that go with a training step.
#pragma once

#include <gradweave/optim/optimizer.h>

namespace gradweave {

/// The writes for the layers that `gradients` train by a batch of the same run. Throws if they train one by
/// batches of earlier runs, and nothing else moves its statistics.
std::vector<Node> statistics_trained_by(const std::vector<Gradient>& gradients);

/// Tensors that fail the run if one of these writes would leave its statistic not finite.
std::vector<Output> check_statistics(const std::vector<Node>& writes);

}  // namespace gradweave
