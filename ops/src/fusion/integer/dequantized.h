// Sees the bytes behind reals that are spelt (cast(levels) - zero) * scale.
#pragma once

#include <optional>

#include "fusion/match.h"
#include "ops/levels.h"

namespace gradweave {

/// Whether these reals are sure to be numbers that the byte can hold.
bool holds_levels(const plan::Value& zero, DType byte);
/// The value of a real constant with one element.
std::optional<double> known_number(const plan::Value& value);
plan::Value as_float32(plan::Rewriter& rewriter, const plan::Value& value);

struct Dequantized {
  /// Also through transposes. The zeros are known to be levels themselves.
  static std::optional<Dequantized> of(const plan::Value& value);

  bool is_per_tensor() const {
    return (!scale || scale.shape.size() == 1) && (!zero || zero.shape.size() == 1);
  }
  /// `levels` or `centred`, in the order and shape of the value.
  plan::Value arranged(plan::Rewriter& rewriter, plan::Value inner) const;
  /// Whether `centred` lies within a signed byte's range.
  bool fits_signed_bytes() const;

  plan::Value levels;
  /// These two may be missing.
  plan::Value zero;
  plan::Value scale;
  /// The levels less their zero, as reals.
  plan::Value centred;
  /// Element i of the value has scale number `i / scale_stride % scale.shape.size()`.
  int64_t scale_stride = 1;
  /// The innermost first.
  std::vector<const plan::Step*> transposes;
  Shape shape;
};

/// The operands of a product or a forward convolution that an integer kernel can take.
struct IntegerOperands {
  static std::optional<IntegerOperands> of(const plan::Step& step);

  Dequantized x;
  Dequantized weights;
  int64_t columns;
  bool is_transposed;
  /// How many neighbouring columns share a scale.
  int64_t columns_per_scale;
};

}  // namespace gradweave
