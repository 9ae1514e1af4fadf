// Losses. Predictions come first. Shapes must agree exactly: nothing is broadcast, since comparing [n] with
// [n, 1] would silently give [n, n].
#pragma once

#include <gradweave/core/node.h>

namespace gradweave {

/// One loss for each row of `logits`. Each row of `labels` is a distribution over the last axis.
Output softmax_cross_entropy(const Output& logits, const Output& labels, std::string_view name = {});
/// The same with one class number (uint8, int32 or int64) for each row. A number out of range is an error.
Output sparse_softmax_cross_entropy(const Output& logits, const Output& labels, std::string_view name = {});
/// One loss for each element.
Output sigmoid_cross_entropy(const Output& logits, const Output& labels, std::string_view name = {});

/// These two are means over all elements.
Output mean_squared_error(const Output& predictions, const Output& targets, std::string_view name = {});
/// Half the square of errors up to `delta`, and linear beyond.
Output huber_loss(const Output& predictions, const Output& targets, double delta = 1,
                  std::string_view name = {});

}  // namespace gradweave
