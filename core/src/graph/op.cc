#include <gradweave/core/op.h>

#include "core/fail.h"

namespace gradweave {

std::optional<std::vector<int64_t>> OpContext::integers(size_t input) const {
  const Tensor& value = inputs[input].value;
  if (value && value.dtype() == DType::int32) {
    const std::span<const int32_t> entries = value.values<int32_t>();
    return std::vector<int64_t>(entries.begin(), entries.end());
  }
  if (value) return value.to_vector<int64_t>();
  if (shape(input).size() == 0) return std::vector<int64_t>();
  return std::nullopt;
}

std::optional<std::vector<int64_t>> OpContext::partial_integers(size_t input) const {
  constexpr int64_t longest = 1024;
  if (inputs[input].value) return integers(input);
  if (inputs[input].partial_value) return inputs[input].partial_value.to_vector<int64_t>();
  const int64_t count = shape(input).size();
  if (count == any || count > longest) return std::nullopt;
  return std::vector<int64_t>(count, unknown_entry);
}

Shape OpContext::spelled_shape(size_t input) const {
  if (shape(input).rank() > 1) fail("input {} must be a vector of dimensions, not {}", input, shape(input));
  std::optional<std::vector<int64_t>> dims = partial_integers(input);
  if (!dims) return Shape::unknown();
  for (int64_t& dim : *dims) {
    const bool is_gap = dim == unknown_entry && !inputs[input].value;
    if (dim < 0 && !is_gap) fail("a dimension cannot be negative: {}", dim);
    if (is_gap) dim = any;
  }
  return Shape(std::move(*dims));
}

Output not_differentiable(const GradientContext& /*context*/) { return {}; }

}  // namespace gradweave
