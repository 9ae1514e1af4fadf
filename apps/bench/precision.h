#pragma once

#include "training.h"

namespace gradweave::bench {

/// Trains three models from three seeds in float32 and in bfloat16, quantises the former, and prints each
/// one's scores on held-out data. It needs Debian's dataset-fashion-mnist and wordnet-base.
void report_precision(const Settings& settings);

}  // namespace gradweave::bench
