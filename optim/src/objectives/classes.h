// Which class a prediction or a target stands for.
#pragma once

#include <gradweave/core/node.h>

namespace gradweave {

/// Whether each output is a yes or a no of its own, and not one of several classes.
bool are_binary(const Output& predictions, const Output& targets);
/// For binary outputs: whether the probability is above `threshold`.
Output says_yes(const Output& predictions, double threshold);
/// For several classes: values in the order of their probabilities, and the right class as int64.
Output class_scores(const Output& predictions);
Output right_class(const Output& targets);

void check_alike(const Output& predictions, const Output& targets);

}  // namespace gradweave
