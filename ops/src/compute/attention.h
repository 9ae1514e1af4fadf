// Attention, a block of queries at a time. No more than that block's scores exist at once, and the gradient
// computes them again, so memory is linear in the length.
#pragma once

#include <optional>

#include "compute/chain.h"
#include "compute/isa.h"

namespace gradweave {

/// Where the matrices of a batch lie in one of the kernel's tensors.
struct MatrixBatch {
  Dims offsets;
  int64_t row_stride = 0;
  int64_t column_stride = 0;
};

/// What is added to the scaled scores. Its rows have an element for each key.
struct AttentionMask {
  MatrixBatch rows;
  /// The first of the kernel's inputs that belong to the mask. Without a chain, that is the mask.
  size_t first_input = 0;
  std::optional<MapChain> chain;
};

/// softmax(scale q k' + mask) v, on float32 tensors. Every matrix has a row for each query or key. The
/// columns of the results and of their gradient lie side by side.
struct Attention {
  int64_t queries = 0;
  int64_t keys = 0;
  int64_t key_width = 0;
  int64_t value_width = 0;
  float scale = 1;
  /// The inputs 0 to 2.
  MatrixBatch q;
  MatrixBatch k;
  MatrixBatch v;
  std::optional<AttentionMask> mask;
  /// A query whose probabilities are NaN, as when it sees no key, gets zeros.
  bool zeroes_nan = false;
  const RealFormat* format = nullptr;
};

Kernel attention_kernel(Attention attention, MatrixBatch result);

struct AttentionGradients {
  /// Input 3.
  MatrixBatch incoming;
  /// For q, k and v. Those that are wanted are the outputs, in this order.
  std::array<std::optional<MatrixBatch>, 3> results;
};

Kernel attention_gradient_kernel(Attention attention, AttentionGradients gradients);

}  // namespace gradweave
