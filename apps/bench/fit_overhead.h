#pragma once

#include "training.h"

namespace gradweave::bench {

/// Trains the `sequential` workload with `fit` and with a hand-written loop, which take turns epoch by epoch,
/// and prints the median step of each and their median ratio: for batches that lie ready in memory, and for
/// shuffled ones. The loop fetches only its loss; `fit` also checks that, and computes the accuracy.
/// Then the same ratio for a logged `fit` of a larger network with and without a watch.
void report_fit_overhead(const Settings& settings);

}  // namespace gradweave::bench
