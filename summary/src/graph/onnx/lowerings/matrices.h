#pragma once

#include "graph/onnx/call.h"

namespace gradweave::onnx {

/// NumPy's `matmul`, which takes vectors too.
inline Output matrix_product(const Output& a, const Output& b) {
  const bool is_row = a.shape().rank() == 1, is_column = b.shape().rank() == 1;
  Output result = product(is_row ? expand_dims(a, 0) : a, is_column ? expand_dims(b, 1) : b);
  if (is_row) result = squeeze(result, -2);
  return is_column ? squeeze(result, -1) : result;
}

}  // namespace gradweave::onnx
