#pragma once

#include "model/model_state.h"

namespace gradweave {

/// Moving statistics start at 0 and 1, and take hundreds of steps to forget that. Until then, this sets them
/// to what a pass over a sample of the data measures. `steps` are those of the training on this data.
void calibrate_statistics(detail::ModelState& model, const detail::CompiledModel& compiled, Feeder& feed,
                          int64_t batch_size, int64_t steps);

}  // namespace gradweave
