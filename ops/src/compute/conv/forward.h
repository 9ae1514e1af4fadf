#pragma once

#include <memory>
#include <optional>

#include "compute/conv/method.h"
#include "compute/epilogue.h"

namespace gradweave {

/// Its inputs are x, the prepared filter and those of the epilogue. With a pool, output 1 may take its
/// winners.
Kernel forward_kernel(const std::shared_ptr<const ConvMethod>& method, const EpilogueSlots& epilogue,
                      std::optional<kernels::Pool2x2Shape> pool);

}  // namespace gradweave
