// The losses and metrics that `Model::compile` takes.
#pragma once

#include <gradweave/core/node.h>

#include <functional>

namespace gradweave {

/// Builds one value for each row or for each element. The model takes their mean.
using Measure = std::function<Output(const Output& predictions, const Output& targets)>;

struct Loss {
  Measure build;
  /// Targets are int32 and lack the predictions' last axis. Otherwise they are just like the predictions.
  bool takes_class_numbers = false;
};

struct Metric {
  std::string name;
  Measure build;
  bool higher_is_better = false;
};

/// A model may end in a softmax (or, for the binary loss, a sigmoid) or in logits. Either way, these are
/// computed from the logits, and so stay finite.
namespace loss {
Loss sparse_categorical_cross_entropy();
Loss categorical_cross_entropy();
Loss binary_cross_entropy();

Loss mean_squared_error();
Loss mean_absolute_error();
Loss huber(double delta = 1);
}  // namespace loss

namespace metric {
/// Whether the likeliest class is the right one. After a sigmoid, or with a single output, it is binary.
Metric accuracy();
/// Whether each output is on the side of its target, 0 or 1: of 0.5 after a sigmoid, and else of 0.
Metric binary_accuracy();
Metric mean_absolute_error();
}  // namespace metric

}  // namespace gradweave
