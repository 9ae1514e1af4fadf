#include <gradweave/ops.h>
#include <gradweave/optim/objectives.h>

#include <mutex>

#include "core/fail.h"
#include "objectives/classes.h"
#include "objectives/logits.h"
#include "ops/identity.h"

namespace gradweave {
namespace {

using LogitLoss = Output (*)(const Output& logits, const Output& targets, double smoothing);

/// Turns the predictions into logits, and hands them to `from_logits`.
Loss cross_entropy(Loss loss, CrossEntropyOptions options, LogitLoss from_logits) {
  const double smoothing = options.label_smoothing;
  if (!(smoothing >= 0 && smoothing <= 1)) fail("label_smoothing must be from 0 to 1, not {}", smoothing);
  loss.from_logits = options.from_logits;
  loss.ignored_label = options.ignored_label;
  loss.class_weights = std::move(options.class_weights);
  loss.build = [known = loss, from_logits, smoothing, warned = std::make_shared<std::once_flag>()](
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
    return from_logits(scale == Scale::probabilities ? logits_of(given, squashing) : given, targets,
                       smoothing);
  };
  return loss;
}

/// The op's gradient holds only for targets that sum to 1.
Output weighted_cross_entropy(const Output& logits, const Output& targets, double smoothing) {
  const Output weights = reduce_sum(targets, -1, {.keep_dims = true});
  Output shares = divide_no_nan(targets, weights);
  if (smoothing > 0) shares = (1 - smoothing) * shares + smoothing / cast(dim(shares, -1), shares.dtype());
  return softmax_cross_entropy(logits, shares) * reduce_sum(weights, -1);
}

Output absolute_errors(const Output& predictions, const Output& targets) {
  check_alike(predictions, targets);
  return abs(predictions - targets);
}

Output binary_hits(const Output& predictions, const Output& targets) {
  check_alike(predictions, targets);
  return equal(cast(says_yes(predictions, 0.5), DType::int32), cast(greater(targets, 0.5), DType::int32));
}

Output hits(const Output& predictions, const Output& targets) {
  if (are_binary(predictions, targets)) return binary_hits(predictions, targets);
  const Output guesses = argmax(class_scores(predictions));
  return equal(guesses, right_class(targets));
}

/// A loss that compares predictions with targets as they are.
Loss distance(Measure measure) { return {.build = std::move(measure), .from_logits = false}; }

}  // namespace

Loss loss::sparse_categorical_cross_entropy(CrossEntropyOptions options) {
  return cross_entropy({.takes_class_numbers = true}, std::move(options),
                       [](const Output& logits, const Output& targets, double smoothing) {
                         Output sharp = sparse_softmax_cross_entropy(logits, targets);
                         if (smoothing == 0) return sharp;
                         return (1 - smoothing) * sharp - smoothing * reduce_mean(log_softmax(logits), -1);
                       });
}

Loss loss::categorical_cross_entropy(CrossEntropyOptions options) {
  return cross_entropy({.targets = TargetKind::categorical}, std::move(options), weighted_cross_entropy);
}

Loss loss::binary_cross_entropy(CrossEntropyOptions options) {
  return cross_entropy({.targets = TargetKind::binary}, std::move(options),
                       [](const Output& logits, const Output& targets, double smoothing) {
                         return sigmoid_cross_entropy(
                             logits, smoothing == 0 ? targets : (1 - smoothing) * targets + smoothing / 2);
                       });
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

Metric metric::top_k_accuracy(int64_t k) {
  if (k < 1) fail("top_k_accuracy needs a positive k, not {}", k);
  const auto build = [k](const Output& predictions, const Output& targets) {
    if (are_binary(predictions, targets)) fail("top_k_accuracy needs several classes, of which one is right");
    const Output scores = class_scores(predictions);
    const Output is_right = greater(one_hot(right_class(targets), dim(scores, -1)), 0);
    const Output of_right = reduce_sum(select(is_right, scores, 0), -1, {.keep_dims = true});
    return less(reduce_sum(cast(greater(scores, of_right), DType::int32), -1), k);
  };
  return {fmt::format("top_{}_accuracy", k), build, true};
}

}  // namespace gradweave
