// Finds softmax(scale q k' + mask) v among the steps, and its gradients.
#pragma once

#include <optional>

#include "core/program.h"

namespace gradweave {

/// A batch of matrices, or of their transposes.
struct Factor {
  plan::Value value;
  bool transposed = false;

  Factor flipped() const { return {value, !transposed}; }
  int64_t width() const { return value.shape[transposed ? -2 : -1]; }
  bool operator==(const Factor&) const = default;
};

/// Every factor has a row for each query or key.
struct AttentionPattern {
  /// From the product q k'. Nothing is found if another step reads the scores or the probabilities.
  static std::optional<AttentionPattern> find(plan::Step& scores);

  Factor q;
  Factor k;
  Factor v;
  double scale = 1;
  plan::Value mask;
  bool subtracts_mask = false;
  /// Whether probabilities that are NaN become 0, as PyTorch has it for a query that sees no key.
  bool zeroes_nan = false;
  Factor result;

  /// The gradient of the result, if there is one, and those of q, k and v that are wanted.
  Factor incoming;
  std::array<Factor, 3> gradients;
};

}  // namespace gradweave
