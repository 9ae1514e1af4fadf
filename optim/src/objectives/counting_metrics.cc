// The metrics that are made of counts over a whole epoch.
#include <gradweave/ops.h>
#include <gradweave/optim/objectives.h>

#include <cmath>

#include "core/fail.h"
#include "objectives/classes.h"
#include "objectives/logits.h"

namespace gradweave {
namespace {

std::string name_with_label(std::string_view name, std::optional<int64_t> label) {
  return label ? fmt::format("{}_{}", name, *label) : std::string(name);
}

/// Throws unless the number of classes is known, and `label` is among them.
int64_t count_classes(const Output& predictions, bool is_binary, std::optional<int64_t> label) {
  const int64_t classes = is_binary ? 2 : predictions.shape()[-1];
  if (classes == any)
    fail("this metric needs a known number of classes, not the shape {}", predictions.shape());
  if (label && (*label < 0 || *label >= classes))
    fail("the metric's label is {}, but the classes are 0 to {}", *label, classes - 1);
  return classes;
}

/// How often a class was the target, the prediction, and both.
struct ClassCounts {
  double targets;
  double predictions;
  double hits;
};

Metric class_metric(std::string_view name, ClassMetricOptions options, bool takes_both_of_binary,
                    double (*score)(const ClassCounts&)) {
  if (!(options.threshold > 0 && options.threshold < 1))
    fail("{}: the threshold must be between 0 and 1, not {}", name, options.threshold);
  const auto build = [=](const Output& predictions, const Output& targets) {
    const bool is_binary = are_binary(predictions, targets);
    if (is_binary) check_alike(predictions, targets);
    if (!is_binary && options.threshold != 0.5)
      fail("a threshold is for binary outputs; of several classes, the likeliest is the prediction");
    const std::optional<int64_t> label =
        options.label || !is_binary || takes_both_of_binary ? options.label : 1;
    const int64_t classes = count_classes(predictions, is_binary, label), depth = label ? 1 : classes;
    const auto place_of = [&](const Output& number) {
      return cast(number, DType::int32) - label.value_or(0);
    };
    const Output truth = place_of(is_binary ? greater(targets, 0.5) : right_class(targets));
    const Output guess =
        place_of(is_binary ? says_yes(predictions, options.threshold) : argmax(class_scores(predictions)));
    const Output hit = select(equal(truth, guess), truth, -1);
    return concat({one_hot(truth, depth), one_hot(guess, depth), one_hot(hit, depth)}, -1);
  };
  const auto finish = [score](std::span<const double> sums) {
    const size_t classes = sums.size() / 3;
    double total = 0, occurring = 0;
    for (size_t label = 0; label < classes; ++label) {
      const ClassCounts counts{sums[label], sums[classes + label], sums[2 * classes + label]};
      occurring += counts.targets + counts.predictions > 0;
      if (counts.hits > 0) total += score(counts);
    }
    return total / std::max(occurring, 1.0);
  };
  return {name_with_label(name, options.label), build, true, finish};
}

constexpr int64_t roc_steps = 1024;

/// Steps that are even in the probability could not tell rare positives apart, which all lie near 0. These
/// are 0.008 logits wide at 0, and 0.07 at a logit of 8.
Output roc_step_of(const Output& logits) {
  const Output bounded = clip_by_value(logits, -1e6, 1e6);
  const Output place = (bounded / (abs(bounded) + 4) + 1) * (roc_steps / 2);
  return clip_by_value(cast(place, DType::int32), 0, roc_steps - 1);
}

/// `sums` has, for each class, the steps of its negatives and then those of its positives. Within a step,
/// half of the pairs count as in order.
double area_under_roc(std::span<const double> sums) {
  double total = 0, classes = 0;
  for (; !sums.empty(); sums = sums.subspan(2 * roc_steps)) {
    double negatives = 0, positives = 0, pairs_in_order = 0;
    for (int64_t step = 0; step < roc_steps; ++step) {
      pairs_in_order += sums[roc_steps + step] * (negatives + sums[step] / 2);
      negatives += sums[step];
      positives += sums[roc_steps + step];
    }
    if (negatives == 0 || positives == 0) continue;
    total += pairs_in_order / (negatives * positives);
    ++classes;
  }
  return classes > 0 ? total / classes : NAN;
}

Output count_roc_steps(const Output& predictions, const Output& targets, std::optional<int64_t> label) {
  const bool is_binary = are_binary(predictions, targets);
  const int64_t classes = count_classes(predictions, is_binary, label);
  if (is_binary) {
    check_alike(predictions, targets);
    // Only the order counts, so outputs that may leave the range of probabilities are taken as they are.
    const bool is_bounded = scale_of(last_op(predictions).output()) == Scale::probabilities;
    const Output steps = roc_step_of(is_bounded ? logits_of(predictions, "Sigmoid") : predictions);
    return one_hot(steps + roc_steps * cast(greater(targets, 0.5), DType::int32), 2 * roc_steps);
  }
  const Output logs = log_softmax(
      scale_of(predictions) == Scale::probabilities ? logits_of(predictions, "Softmax") : predictions);
  const Output steps = roc_step_of(logs - log(maximum(1 - exp(logs), 1e-7)));
  const Output is_right = one_hot(right_class(targets), classes, DType::int32);
  const Output firsts = (range(targets.graph(), 0, classes) - label.value_or(0)) * (2 * roc_steps);
  return one_hot(firsts + steps + roc_steps * is_right, (label ? 1 : classes) * 2 * roc_steps);
}

}  // namespace

Metric metric::precision(ClassMetricOptions options) {
  return class_metric("precision", options, false,
                      [](const ClassCounts& n) { return n.hits / n.predictions; });
}

Metric metric::recall(ClassMetricOptions options) {
  return class_metric("recall", options, false, [](const ClassCounts& n) { return n.hits / n.targets; });
}

Metric metric::f1(ClassMetricOptions options) {
  return class_metric("f1", options, false,
                      [](const ClassCounts& n) { return 2 * n.hits / (n.targets + n.predictions); });
}

Metric metric::iou(ClassMetricOptions options) {
  return class_metric("iou", options, true,
                      [](const ClassCounts& n) { return n.hits / (n.targets + n.predictions - n.hits); });
}

Metric metric::auc(std::optional<int64_t> label) {
  const auto build = [label](const Output& predictions, const Output& targets) {
    return count_roc_steps(predictions, targets, label);
  };
  return {name_with_label("auc", label), build, true, area_under_roc};
}

}  // namespace gradweave
