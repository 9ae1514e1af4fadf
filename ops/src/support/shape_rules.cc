#include "support/shape_rules.h"

#include <numeric>
#include <utility>

namespace gradweave {

Infos infer_like_input(const OpContext& context) { return {{context.dtype(0), context.shape(0)}}; }

Shape with_rank(const Shape& shape, int rank, std::string_view what) {
  if (!shape.has_rank()) return Shape::of_rank(rank);
  if (shape.rank() != rank) fail("{} must have rank {}, not the shape {}; reshape it", what, rank, shape);
  return shape;
}

void require_least_rank(const Shape& shape, int rank, std::string_view what) {
  if (shape.has_rank() && shape.rank() < rank) {
    fail("{} must have rank {} or more, not the shape {}; add an axis with expand_dims", what, rank, shape);
  }
}

Shape merged(const Shape& a, const Shape& b, std::string_view what) {
  if (!a.is_compatible_with(b))
    fail("the shapes of {} differ: {} and {}; reshape one to fit the other", what, a, b);
  if (a.is_known() || !b.has_rank()) return a;
  if (!a.has_rank()) return b;
  Dims dims(a.rank());
  std::ranges::transform(a.dims(), b.dims(), dims.begin(), better_known);
  return Shape(std::move(dims));
}

Shape broadcast(const Shape& a, const Shape& b) {
  if (!a.has_rank() || !b.has_rank()) return Shape::unknown();
  const auto fits = [](int64_t part, int64_t whole) { return part == 1 || part == whole; };
  if (b.rank() <= a.rank() && std::equal(b.dims().rbegin(), b.dims().rend(), a.dims().rbegin(), fits))
    return a;
  Dims dims(std::max(a.rank(), b.rank()));
  for (int back = 1; back <= std::ssize(dims); ++back) {
    const int64_t first = back <= a.rank() ? a[-back] : 1;
    const int64_t second = back <= b.rank() ? b[-back] : 1;
    if (first != 1 && second != 1 && differ(first, second)) {
      fail(
          "the shapes {} and {} cannot be broadcast together; from the last axis on, sizes must be equal or "
          "1, so reshape or expand_dims one of them",
          a, b);
    }
    dims[dims.size() - back] = first == 1 ? second : second == 1 ? first : better_known(first, second);
  }
  return Shape(std::move(dims));
}

Dims first_axes(int count) {
  Dims axes(count);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

int resolve_axis(int64_t axis, int rank) {
  if (axis < -rank || axis >= rank)
    fail("axis {} is out of range for rank {}; count axes from 0, or from -1 for the last", axis, rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

std::optional<int64_t> scalar_integer(const OpContext& context, size_t input, std::string_view what) {
  if (differ(context.shape(input).size(), 1)) {
    fail("{} must be one number, not of shape {}", what, context.shape(input));
  }
  const std::optional<Dims> entries = context.integers(input);
  return entries ? std::optional(entries->front()) : std::nullopt;
}

DType index_dtype(const OpContext& context, std::string_view attribute, DType fallback) {
  const DType dtype = context.attrs.get(attribute, fallback);
  if (dtype != DType::int32 && dtype != DType::int64) {
    fail("the attribute '{}' must be int32 or int64, not {}", attribute, dtype);
  }
  return dtype;
}

int64_t count_between(const Shape& shape, int begin, int end) {
  int64_t count = 1;
  for (int axis = begin; axis < end; ++axis) count = checked_product(count, shape[axis]);
  return count;
}

TensorInfo known_integer_info(DType dtype, const Shape& shape, const Dims& entries) {
  for (const int64_t entry : entries) {
    if (dtype == DType::int32 && !std::in_range<int32_t>(entry)) fail("{} does not fit in int32", entry);
  }
  return {dtype, shape, Tensor::of(shape, entries).cast(dtype)};
}

}  // namespace gradweave
