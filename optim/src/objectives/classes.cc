#include "objectives/classes.h"

#include <gradweave/ops.h>

#include <cmath>

#include "core/fail.h"
#include "objectives/logits.h"
#include "ops/identity.h"

namespace gradweave {

bool are_binary(const Output& predictions, const Output& targets) {
  return predictions.shape().rank() == 1 || predictions.shape()[-1] == 1 || is_declared_binary(predictions) ||
         (is_rearranged(predictions, "Sigmoid") && is_floating(targets.dtype()));
}

Output says_yes(const Output& predictions, double threshold) {
  const double logit = std::log(threshold / (1 - threshold));
  // From the logits where there are any, so that training need not compute the sigmoid twice.
  const Node last = last_op(predictions);
  if (is_op(last, {"Sigmoid"})) return greater(last.input(0), logit);
  if (is_op(last, {"Tanh"})) return greater(predictions, 2 * threshold - 1);
  return greater(predictions, scale_of(predictions) == Scale::probabilities ? threshold : logit);
}

Output class_scores(const Output& predictions) {
  const Node last = last_op(predictions);
  return is_op(last, {"Softmax"}) ? last.input(0) : predictions;
}

Output right_class(const Output& targets) {
  return is_floating(targets.dtype()) ? argmax(targets) : cast(targets, DType::int64);
}

void check_alike(const Output& predictions, const Output& targets) {
  if (!predictions.shape().is_compatible_with(targets.shape())) {
    fail("predictions of shape {} cannot be compared with targets of shape {}", predictions.shape(),
         targets.shape());
  }
}

}  // namespace gradweave
