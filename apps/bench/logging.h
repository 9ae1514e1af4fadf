// What logging costs, in milliseconds, with the writes to a temporary folder.
#pragma once

#include "training.h"

namespace gradweave::bench {

double time_scalar_logging(const Settings& settings);
/// Of a million normal float32 values.
double time_histogram_logging(const Settings& settings);

}  // namespace gradweave::bench
