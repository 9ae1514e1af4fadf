#include "objectives/weighing.h"

#include <gradweave/ops.h>

#include "core/fail.h"
#include "objectives/logits.h"
#include "ops/identity.h"

namespace gradweave {
namespace {

bool is_known_as(const Output& scalar, double value) {
  const Tensor known = scalar.known_value();
  return known && known.size() == 1 && known.item<double>() == value;
}

}  // namespace

Output weighed(const Output& values, const Output& weights) {
  if (!values || !weights) return values ? values : weights;
  const int rank = values.shape().rank();
  Output factors = cast(weights, values.dtype());
  while (factors.shape().rank() > std::max(rank, 1) && factors.shape()[-1] == 1)
    factors = squeeze(factors, -1);
  const std::vector<int64_t>& dims = values.shape().dims();
  if (factors.shape().rank() > rank || !factors.shape().is_compatible_with(Shape(std::vector(
                                           dims.begin(), dims.begin() + factors.shape().rank())))) {
    fail("weights and ignored labels need a value for each target, of the shape {}, and not {}",
         weights.shape(), values.shape());
  }
  while (factors.shape().rank() < rank) factors = expand_dims(factors, -1);
  return values * factors;
}

Output before_mean(const Output& values) {
  if (values.shape().rank() != 0) return values;
  const Node last = last_op(values);
  if (!is_op(last, {"Mean"}))
    fail("weights and ignored labels need a value for each target, and not one for the whole batch");
  return before_mean(last.input(0));
}

Output tally(const Output& values, const Output& weights) {
  const int64_t size = values.shape().rank() < 2 ? any : values.shape()[-1];
  if (size == any) {
    fail("a metric with 'finish' needs a known number of values for each target, as in [?, 2], and not {}",
         values.shape());
  }
  const Node& node = values.node();
  if (is_op(node, {"ConcatV2"})) {
    std::vector<Output> parts = node.inputs();
    const Output axis = parts.back();
    parts.pop_back();
    if (is_known_as(axis, -1) || is_known_as(axis, values.shape().rank() - 1)) {
      for (Output& part : parts) part = tally(part, weights);
      return concat(parts, 0);
    }
  }
  if (is_op(node, {"OneHot"}) && node.attrs().get<int64_t>("axis", -1) == -1 &&
      is_known_as(node.input(2), 1) && is_known_as(node.input(3), 0)) {
    const Output places = cast(node.input(0), DType::int32);
    const Output amounts = weighed(fill(values.graph(), shape_of(places), 1, DType::float64), weights);
    return segment_sum(reshape(amounts, {-1}), reshape(select(less(places, size), places, -1), {-1}), size);
  }
  return reduce_sum(reshape(weighed(cast(values, DType::float64), weights), {-1, size}), 0);
}

}  // namespace gradweave
