#include <optional>

#include "support/shape_rules.h"

namespace gradweave {
namespace {

/// The axes of `whole` along which `part` was broadcast, unless that depends on what is fed.
std::optional<Dims> broadcast_axes(const Shape& part, const Shape& whole) {
  if (!part.has_rank() || !whole.has_rank() || part.rank() > whole.rank()) return std::nullopt;
  Dims axes;
  for (int axis = 0, added = whole.rank() - part.rank(); axis < whole.rank(); ++axis) {
    if (axis >= added && whole[axis] == 1) continue;
    if (axis >= added && part[axis - added] == any) return std::nullopt;
    if (axis < added || part[axis - added] == 1) axes.push_back(axis);
  }
  return axes;
}

}  // namespace

Output unbroadcast(const Output& gradient, const Output& operand) {
  if (operand.shape().rank() == 0) return gradient.shape().rank() == 0 ? gradient : reduce_sum(gradient);
  if (const std::optional<Dims> axes = broadcast_axes(operand.shape(), gradient.shape())) {
    const Output sum = axes->empty() ? gradient : reduce_sum(gradient, *axes);
    return sum.shape() == operand.shape() ? sum : reshape(sum, shape_of(operand));
  }
  const Output shape = shape_of(operand);
  return reshape(make("Sum", {gradient, make("BroadcastGradientArgs", {shape, shape_of(gradient)})}), shape);
}

}  // namespace gradweave
