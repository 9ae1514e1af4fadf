#pragma once

#include <gradweave/core.h>

#include "kernels/table.h"

namespace gradweave {

/// For a kernel whose inputs are x, the weights and then the bias if there is one.
inline kernels::Epilogue read_epilogue(const Buffers& data, bool relu) {
  return {data.inputs.size() > 2 ? data.in<float>(2) : nullptr, relu};
}

}  // namespace gradweave
