// Pieces of shape rules. All of them accept unknown dimensions and ranks, and throw on a contradiction.
#pragma once

#include "support/compose.h"

namespace gradweave {

using Dims = std::vector<int64_t>;

/// One output like input 0, without its value.
Infos infer_like_input(const OpContext& context);

/// The input's shape, which must have this rank. `what` names it in the message: "the filter".
Shape with_rank(const Shape& shape, int rank, std::string_view what);
void require_least_rank(const Shape& shape, int rank, std::string_view what);

inline bool differ(int64_t a, int64_t b) { return a != any && b != any && a != b; }
inline int64_t better_known(int64_t a, int64_t b) { return a == any ? b : a; }
/// What is known of a tensor that has both shapes. `what` names the two: "logits and labels".
Shape merged(const Shape& a, const Shape& b, std::string_view what);
Shape broadcast(const Shape& a, const Shape& b);

/// 0, 1, 2 and so on.
Dims first_axes(int count);
/// As a number from 0.
int resolve_axis(int64_t axis, int rank);
/// An input that must be one integer, if its value is known.
std::optional<int64_t> scalar_integer(const OpContext& context, size_t input, std::string_view what);
/// An attribute that must be int32 or int64.
DType index_dtype(const OpContext& context, std::string_view attribute, DType fallback);

/// The number of elements in axes `begin` up to `end` of a known shape.
int64_t count_between(const Shape& shape, int begin, int end);

/// A known shape as three axes, with `axis` in the middle.
struct AroundAxis {
  AroundAxis(const Shape& shape, int axis)
      : outer(count_between(shape, 0, axis)),
        length(shape[axis]),
        inner(count_between(shape, axis + 1, shape.rank())) {}

  int64_t outer;
  int64_t length;
  int64_t inner;
};

/// A result that the shape rule works out in full.
TensorInfo known_integer_info(DType dtype, const Shape& shape, const Dims& entries);

}  // namespace gradweave
