#pragma once

#include "kernels/table.h"
#include "support/shape_rules.h"

namespace gradweave {

/// An Apply* op: the variable and its slots come first, and every other input but the gradient is a scalar.
class OptimizerStep {
 public:
  explicit OptimizerStep(const OpContext& context);

  size_t gradient_input() const { return gradient_; }
  bool is_scalar(size_t input) const { return input >= states_ && input != gradient_; }

  /// Updates `count` elements from `first` onwards.
  void apply(const Buffers& data, int64_t first, const void* gradient, int64_t count) const;

 private:
  size_t states_;
  size_t gradient_;
  size_t inputs_;
  DType dtype_;
  kernels::UpdateFunction update_;
};

Kernel prepare_optimizer_step(const OpContext& context);

}  // namespace gradweave
