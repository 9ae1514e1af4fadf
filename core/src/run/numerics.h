#pragma once

#include "plan/plan.h"

namespace gradweave {

/// For `SessionOptions::check_numerics`, after a kernel has run. Throws if it gave a NaN or an Inf, unless
/// `trace_non_finite` is following them.
void check_finite(const detail::GraphState& graph, const plan::Instruction& instruction,
                  const Buffers& buffers);

}  // namespace gradweave
