// Measurements that have no peer: what a run, a large graph and a large table cost. Each gives milliseconds.
#pragma once

#include "training.h"

namespace gradweave::bench {

/// One run of a graph of ten nodes, with a feed and a fetch.
double time_small_run(const Settings& settings);
/// Building a chain of this many nodes, differentiating it, planning it and running it once.
double time_large_graph(int nodes);
/// One step on 256 rows of an embedding table that is 64 wide.
double time_embedding_step(int64_t rows, const Optimizer& optimizer, const Settings& settings);

}  // namespace gradweave::bench
