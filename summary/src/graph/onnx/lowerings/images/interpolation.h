#pragma once

#include "graph/onnx/call.h"

namespace gradweave::onnx {

/// The weight of a neighbour at this distance.
inline Output linear_weight(const Output& distance) { return maximum(1 - abs(distance), 0); }

inline Output cubic_weight(const Output& distance, double a) {
  const Output d = minimum(abs(distance), 2);
  return select(less_equal(d, 1), ((a + 2) * d - (a + 3)) * d * d + 1,
                ((a * d - 5 * a) * d + 8 * a) * d - 4 * a);
}

}  // namespace gradweave::onnx
