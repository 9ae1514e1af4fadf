#include <gradweave/ops.h>
#include <gradweave/optim/objectives.h>

#include <mutex>

#include "core/fail.h"
#include "objectives/logits.h"
#include "ops/identity.h"

namespace gradweave {
namespace {

using LogitLoss = Output (*)(const Output& logits, const Output& targets);

/// Turns the predictions into logits, and hands them to `from_logits`.
Loss cross_entropy(Loss loss, LogitLoss from_logits) {
  loss.build = [known = loss, from_logits, warned = std::make_shared<std::once_flag>()](
                   const Output& given, const Output& targets) {
    const bool is_binary = known.targets == TargetKind::binary;
    const std::string_view squashing = is_binary ? "Sigmoid" : "Softmax";
    if (!is_binary && given.shape()[-1] == 1) {
      fail(
          "a categorical loss needs an output for each class, not {}; for one output, take "
          "binary_cross_entropy",
          given.shape());
    }
    const Node last = last_op(given);
    const bool is_squashed = is_op(last, {"Softmax", "Sigmoid"});
    if (!known.from_logits && is_squashed && last.type() != squashing) {
      fail("this loss needs a model that ends in a {} or in logits, not in a {}", squashing, last.type());
    }
    const Scale scale = scale_of(declared(given, known));
    if (scale == Scale::doubtful || (scale == Scale::logits && is_squashed)) {
      std::call_once(*warned, warn,
                     fmt::format("the loss takes the model's outputs for logits, but {}; {}",
                                 is_squashed ? fmt::format("they come from a {}", last.type())
                                             : "they seem to be made of probabilities",
                                 is_squashed ? "drop that, or the option 'from_logits'"
                                             : "say which they are with the loss's option 'from_logits'"));
    }
    return from_logits(scale == Scale::probabilities ? logits_of(given, squashing) : given, targets);
  };
  return loss;
}

/// The op's gradient holds only for targets that sum to 1.
Output weighted_cross_entropy(const Output& logits, const Output& targets) {
  const Output weights = reduce_sum(targets, -1, {.keep_dims = true});
  const Output shares = targets.graph().add(builtin_op("DivNoNan"), {targets, weights}).output();
  return softmax_cross_entropy(logits, shares) * reduce_sum(weights, -1);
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
  // From the logits where there are any, so that training need not compute the sigmoid twice.
  const Node last = last_op(predictions);
  const bool is_centred = scale_of(predictions) != Scale::probabilities || is_op(last, {"Tanh"});
  const Output guesses =
      is_op(last, {"Sigmoid"}) ? greater(last.input(0), 0) : greater(predictions, is_centred ? 0 : 0.5);
  return equal(cast(guesses, DType::int32), cast(greater(targets, 0.5), DType::int32));
}

Output hits(const Output& predictions, const Output& targets) {
  if (predictions.shape().rank() == 1 || predictions.shape()[-1] == 1 || is_declared_binary(predictions) ||
      (is_rearranged(predictions, "Sigmoid") && is_floating(targets.dtype()))) {
    return binary_hits(predictions, targets);
  }
  const Node last = last_op(predictions);
  const Output guesses = argmax(is_op(last, {"Softmax"}) ? last.input(0) : predictions);
  return equal(guesses, is_floating(targets.dtype()) ? argmax(targets) : cast(targets, DType::int64));
}

/// A loss that compares predictions with targets as they are.
Loss distance(Measure measure) { return {.build = std::move(measure), .from_logits = false}; }

}  // namespace

Loss loss::sparse_categorical_cross_entropy(CrossEntropyOptions options) {
  return cross_entropy({.takes_class_numbers = true, .from_logits = options.from_logits},
                       [](const Output& logits, const Output& targets) {
                         return sparse_softmax_cross_entropy(logits, targets);
                       });
}

Loss loss::categorical_cross_entropy(CrossEntropyOptions options) {
  return cross_entropy({.targets = TargetKind::categorical, .from_logits = options.from_logits},
                       weighted_cross_entropy);
}

Loss loss::binary_cross_entropy(CrossEntropyOptions options) {
  return cross_entropy(
      {.targets = TargetKind::binary, .from_logits = options.from_logits},
      [](const Output& logits, const Output& targets) { return sigmoid_cross_entropy(logits, targets); });
}

Loss loss::mean_squared_error() {
  return distance([](const Output& predictions, const Output& targets) {
    return gradweave::mean_squared_error(predictions, targets);
  });
}

Loss loss::mean_absolute_error() { return distance(absolute_errors); }

Loss loss::huber(double delta) {
  return distance([delta](const Output& predictions, const Output& targets) {
    return huber_loss(predictions, targets, delta);
  });
}

Metric metric::accuracy() { return {"accuracy", hits, true}; }
Metric metric::binary_accuracy() { return {"binary_accuracy", binary_hits, true}; }
Metric metric::mean_absolute_error() { return {"mean_absolute_error", absolute_errors}; }

}  // namespace gradweave
