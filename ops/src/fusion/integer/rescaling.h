#pragma once

#include "compute/integer/integer.h"
#include "fusion/integer/dequantized.h"

namespace gradweave {

/// What follows some integer sums, step by step: factors and terms, an addend, clamps, and the rounding to
/// bytes.
class RescalingMatch {
 public:
  /// Without `columns`, only constant numbers may scale and shift the sums.
  RescalingMatch(plan::Rewriter& rewriter, plan::Value sums, int64_t columns, bool takes_addend);

  /// By one number, or one for each column.
  bool scale_by(const plan::Value& operand, bool divides = false);
  /// Goes on to a reader of `result`. Once it has refused one, the match is of no more use.
  bool take(plan::Step& reader);
  /// Whether a kernel can give `result`.
  bool is_whole() const;
  /// Whether `result` is these bytes again.
  bool restores(const Dequantized& x) const;

  /// Appends the operands to `inputs`, and sums them up in `name`.
  IntegerSlots slots(const Dequantized& x, std::vector<plan::Value>& inputs, std::string& name) const;

  plan::Value result;

 private:
  enum class Stage { whole_numbers, affine, summed, clamped, rounded };

  bool shift_by(const plan::Value& operand, double sign);
  bool clamp(double low, double high);
  bool cast_to(DType dtype);
  plan::Value for_each_column(const plan::Value& operand) const;

  plan::Rewriter* rewriter_;
  int64_t columns_;
  bool takes_addend_;
  Stage stage_ = Stage::whole_numbers;
  /// As in kernels::Rescaling.
  plan::Value scales_;
  plan::Value bias_;
  plan::Value addend_;
  double factor_ = 1;
  double offset_ = 0;
  double addend_factor_ = 0;
  double low_ = -std::numeric_limits<double>::infinity();
  double high_ = std::numeric_limits<double>::infinity();
  double zero_ = 0;
};

}  // namespace gradweave
