// The losses and metrics that `Model::compile` takes.
#pragma once

#include <gradweave/core/node.h>

#include <functional>
#include <optional>
#include <span>

namespace gradweave {

/// Builds one value for each row or for each element. The model takes their mean.
using Measure = std::function<Output(const Output& predictions, const Output& targets)>;

enum class TargetKind {
  any,
  /// Each target is from 0 to 1, and stands alone.
  binary,
  /// Each is the weight of a class, and not negative.
  categorical,
};

struct Loss {
  Measure build;
  /// Targets are int32 and lack the predictions' last axis. Otherwise they are just like the predictions.
  bool takes_class_numbers = false;
  /// A model refuses other targets.
  TargetKind targets = TargetKind::any;
  /// Tells the metrics whether the predictions are logits, or on the targets' own scale.
  std::optional<bool> from_logits = {};
  /// Targets of this value count neither in the loss nor in the metrics, which are means over the others.
  std::optional<int64_t> ignored_label = {};
  /// One for each class, which multiplies the loss of the targets of that class. Metrics are not weighted.
  std::vector<double> class_weights = {};
};

struct Metric {
  std::string name;
  Measure build;
  bool higher_is_better = false;
  /// For a score that is no mean. `build` then gives a fixed number of values for each target, along a last
  /// axis. Each is summed over all batches and ranks, and this turns the sums into the score. A `one_hot`, or
  /// a `concat` of several, is counted without being laid out.
  std::function<double(std::span<const double> sums)> finish = {};
};

/// What one output of a model is trained for.
struct Objective {
  /// It may be left out if the model has only one.
  std::string output = {};
  Loss loss;
  std::vector<Metric> metrics = {};
  /// Multiplies this output's loss in the model's.
  double weight = 1;
  /// A column with a weight for each row, which multiplies its loss and weighs it in the metrics. Data that
  /// is only evaluated need not have it.
  std::string row_weights = {};
};

struct CrossEntropyOptions {
  /// Whether the model's outputs are logits or probabilities. By default they are probabilities if the graph
  /// shows that they lie between 0 and 1, and else logits, with a warning where that is in doubt.
  std::optional<bool> from_logits = {};
  /// Spreads this share of each target evenly over the classes.
  double label_smoothing = 0;
  /// As in Loss.
  std::optional<int64_t> ignored_label = {};
  std::vector<double> class_weights = {};
};

/// After a softmax (or, for the binary loss, a sigmoid), however its results are rearranged, these are
/// computed from the logits before it, and so stay exact.
namespace loss {
Loss sparse_categorical_cross_entropy(CrossEntropyOptions options = {});
Loss categorical_cross_entropy(CrossEntropyOptions options = {});
Loss binary_cross_entropy(CrossEntropyOptions options = {});

Loss mean_squared_error();
Loss mean_absolute_error();
Loss huber(double delta = 1);
}  // namespace loss

struct ClassMetricOptions {
  /// Scores this class alone, and puts its number after the metric's name: "recall_2".
  std::optional<int64_t> label = {};
  /// A binary output stands for class 1 if its probability is above this.
  double threshold = 0.5;
};

namespace metric {
/// Whether the likeliest class is the right one. It is binary after a sigmoid, with a single output, or with
/// the binary loss.
Metric accuracy();
/// Whether each output is on the side of its target, 0 or 1: of 0 for logits and after tanh, and else of 0.5.
Metric binary_accuracy();
Metric mean_absolute_error();
/// Whether fewer than `k` classes are likelier than the right one. Its name is "top_5_accuracy" or the like.
Metric top_k_accuracy(int64_t k = 5);

/// Of class 1 if the outputs are binary, as for `accuracy`. Otherwise the mean over the classes that occur in
/// the targets or the predictions. 0 / 0 is 0.
Metric precision(ClassMetricOptions options = {});
Metric recall(ClassMetricOptions options = {});
Metric f1(ClassMetricOptions options = {});
/// Intersection over union: the mean over the classes that occur, also for the two of a binary output.
Metric iou(ClassMetricOptions options = {});
/// The area under the ROC curve, from 1,024 steps of the logit. With several classes, that of `label` or else
/// the mean of each against the rest. NaN if all targets are of one class.
Metric auc(std::optional<int64_t> label = {});
}  // namespace metric

}  // namespace gradweave
