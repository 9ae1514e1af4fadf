// What a look measures. Sizes and histograms come from samples, whose cost does not grow with a model.
#pragma once

#include <gradweave/core/node.h>

#include <optional>

namespace gradweave {

/// At most 2048 elements as float64, from places that depend on the size alone and favour no column.
Tensor sample_of(const Tensor& values);

/// The root of the mean square of all that it is given.
class MeanSquare {
 public:
  /// `sample` stands for `count` elements.
  void add(const Tensor& sample, int64_t count);
  double root() const;

 private:
  double sum_ = 0;
  double count_ = 0;
};

/// Tells which units of a ReLU give nothing but zero.
class DeadUnits {
 public:
  /// Their share, or nothing until it has seen enough rows to tell dead from idle.
  std::optional<double> share_after(const Tensor& activations, int unit_axis);

 private:
  /// For each unit, the rows since it was last active.
  std::vector<int64_t> idle_rows_;
  int64_t rows_ = 0;
};

/// The share of a tanh's or a sigmoid's results that lie at its bounds, or nothing for another node.
std::optional<double> saturated_share(const Node& function, const Tensor& sample);

struct LayerVitals {
  double weights = 0;
  double gradients = 0;
  double activations = 0;
  std::optional<double> dead = {};
  std::optional<double> saturated = {};
  /// The step's change of its weights against their size; nothing for weights of 0.
  std::optional<double> update_ratio = {};
};

}  // namespace gradweave
