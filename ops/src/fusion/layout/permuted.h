// Sees through transposes, and through the reshapes that follow them.
#pragma once

#include <optional>

#include "fusion/match.h"
#include "support/shape_rules.h"

namespace gradweave {

/// A value as another one with its axes in another order.
struct Permuted {
  /// Nothing unless a Transpose computes the value, and its shape keeps apart what that has moved apart.
  static std::optional<Permuted> of(const plan::Value& value);

  /// Axis i of the source is axis `order[i]` of the value.
  plan::Value source;
  Dims order;
};

Dims inverse_of(const Dims& order);

/// Whether only axes of size 1 change places.
bool keeps_elements_in_place(const Shape& shape, const Dims& order);

/// The value with its axes in `order`, through as few steps as can be: none, if that undoes a transpose.
plan::Value transposed(plan::Rewriter& rewriter, const plan::Value& value, const Dims& order,
                       Attrs attrs = {});

}  // namespace gradweave
