// The losses and metrics that `Model::compile` takes.
#pragma once

#include <gradweave/core/node.h>

#include <functional>
#include <optional>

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
};

struct Metric {
  std::string name;
  Measure build;
  bool higher_is_better = false;
};

struct CrossEntropyOptions {
  /// Whether the model's outputs are logits or probabilities. By default they are probabilities if the graph
  /// shows that they lie between 0 and 1, and else logits, with a warning where that is in doubt.
  std::optional<bool> from_logits = {};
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

namespace metric {
/// Whether the likeliest class is the right one. It is binary after a sigmoid, with a single output, or with
/// the binary loss.
Metric accuracy();
/// Whether each output is on the side of its target, 0 or 1: of 0 for logits, and else of 0.5.
Metric binary_accuracy();
Metric mean_absolute_error();
}  // namespace metric

}  // namespace gradweave
