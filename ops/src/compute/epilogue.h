#pragma once

#include <gradweave/core.h>

#include "kernels/table.h"

namespace gradweave {

enum class Clamp { none, relu, relu6 };

/// Where a product or a convolution finds its epilogue among the kernel's inputs. -1 stands for none.
struct EpilogueSlots {
  kernels::Epilogue read(const Buffers& data) const {
    return {bias < 0 ? nullptr : data.in<float>(bias),
            addend < 0 ? nullptr : data.in<float>(addend) + addend_offset, addend_stride,
            clamp != Clamp::none, clamp == Clamp::relu6 ? 6 : std::numeric_limits<float>::infinity()};
  }

  int bias = -1;
  int addend = -1;
  int64_t addend_offset = 0;
  int64_t addend_stride = 0;
  Clamp clamp = Clamp::none;
};

}  // namespace gradweave
