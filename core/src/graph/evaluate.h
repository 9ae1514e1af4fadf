#pragma once

#include <gradweave/core/op.h>

namespace gradweave {

/// Runs an op at once, on the calling thread. Each input whose data it reads must have a value.
std::vector<Tensor> evaluate(const OpDef& op, const OpContext& context);

}  // namespace gradweave
