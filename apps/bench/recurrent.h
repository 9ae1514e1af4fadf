#pragma once

#include "training.h"

namespace gradweave::bench {

/// Prints the times of two LSTM layers as loops and unrolled, in turn, for inference and for training.
void report_recurrent(const Settings& settings);

}  // namespace gradweave::bench
