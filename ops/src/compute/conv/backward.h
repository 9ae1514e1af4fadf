#pragma once

#include "compute/conv/method.h"

namespace gradweave {

/// The places of the kernel's inputs and outputs, or -1.
struct BackwardSlots {
  int gate = -1;
  int winners = -1;
  int x = -1;
  int filter = -1;
  int dx = -1;
  int dfilter = -1;
  int dbias = -1;
};

/// Input 0 is the incoming gradient, of shape `incoming`, which is pooled if there are winners.
Kernel backward_kernel(std::shared_ptr<const ConvMethod> method, const BackwardSlots& slots,
                       const Shape& incoming);

}  // namespace gradweave
