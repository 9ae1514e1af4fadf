#include <gradweave/ops.h>
#include <gradweave/optim/objectives.h>

#include "core/fail.h"

namespace gradweave {
namespace {

Node last_op(Output predictions) {
  while (predictions.node().type() == "Identity") predictions = predictions.node().input(0);
  return predictions.node();
}

bool ends_in(const Output& predictions, std::string_view type) { return last_op(predictions).type() == type; }

/// The input of a last op of type `squashing`, or else the predictions themselves.
Output logits_of(const Output& predictions, std::string_view squashing) {
  if (ends_in(predictions, squashing)) return last_op(predictions).input(0);
  if (ends_in(predictions, "Softmax") || ends_in(predictions, "Sigmoid")) {
    fail("this loss needs a model that ends in a {} or in logits, not in a {}", squashing,
         last_op(predictions).type());
  }
  return predictions;
}

Output class_logits(const Output& predictions) {
  if (predictions.shape()[-1] == 1) {
    fail(
        "a categorical loss needs an output for each class, not {}; for one output, take "
        "binary_cross_entropy",
        predictions.shape());
  }
  return logits_of(predictions, "Softmax");
}

void check_alike(const Output& predictions, const Output& targets) {
  if (!predictions.shape().is_compatible_with(targets.shape())) {
    fail("predictions of shape {} cannot be compared with targets of shape {}", predictions.shape(),
         targets.shape());
  }
}

Output absolute_errors(const Output& predictions, const Output& targets) {
  check_alike(predictions, targets);
  return abs(predictions - targets);
}

Output binary_hits(const Output& predictions, const Output& targets) {
  check_alike(predictions, targets);
  const Output guesses = greater(logits_of(predictions, "Sigmoid"), 0);
  return equal(cast(guesses, DType::int32), cast(greater(targets, 0.5), DType::int32));
}

Output hits(const Output& predictions, const Output& targets) {
  if (predictions.shape()[-1] == 1 || ends_in(predictions, "Sigmoid"))
    return binary_hits(predictions, targets);
  // From the logits, so that training need not compute the softmax twice.
  const Output guesses = argmax(logits_of(predictions, "Softmax"));
  return equal(guesses, is_floating(targets.dtype()) ? argmax(targets) : cast(targets, DType::int64));
}

}  // namespace

Loss loss::sparse_categorical_cross_entropy() {
  return {[](const Output& predictions, const Output& targets) {
            return sparse_softmax_cross_entropy(class_logits(predictions), targets);
          },
          true};
}

Loss loss::categorical_cross_entropy() {
  return {[](const Output& predictions, const Output& targets) {
    return softmax_cross_entropy(class_logits(predictions), targets);
  }};
}

Loss loss::binary_cross_entropy() {
  return {[](const Output& predictions, const Output& targets) {
    return sigmoid_cross_entropy(logits_of(predictions, "Sigmoid"), targets);
  }};
}

Loss loss::mean_squared_error() {
  return {[](const Output& predictions, const Output& targets) {
    return gradweave::mean_squared_error(predictions, targets);
  }};
}

Loss loss::mean_absolute_error() { return {absolute_errors}; }

Loss loss::huber(double delta) {
  return {[delta](const Output& predictions, const Output& targets) {
    return huber_loss(predictions, targets, delta);
  }};
}

Metric metric::accuracy() { return {"accuracy", hits, true}; }
Metric metric::binary_accuracy() { return {"binary_accuracy", binary_hits, true}; }
Metric metric::mean_absolute_error() { return {"mean_absolute_error", absolute_errors}; }

}  // namespace gradweave
