// What the ops share that index a tensor by its leading coordinates.
#pragma once

#include "support/numbers.h"
#include "support/shape_rules.h"

namespace gradweave {

/// The shape of the pieces of `whole` that `indices` [..., depth] picks by their first `depth` coordinates.
inline Shape pieces_shape(const Shape& whole, const Shape& indices) {
  require_least_rank(indices, 1, "the indices");
  const int64_t depth = indices[-1];
  if (!whole.has_rank() || depth == any) return Shape::unknown();
  if (depth > whole.rank()) fail("the indices {} have more coordinates than {} has axes", indices, whole);
  Dims dims(indices.dims().begin(), indices.dims().end() - 1);
  dims.insert(dims.end(), whole.dims().begin() + depth, whole.dims().end());
  return Shape(dims);
}

/// The same for known shapes, as a kernel sees it.
struct Pieces {
  Pieces(const Shape& whole, const TensorInfo& indices)
      : whole(whole),
        index_type(indices.dtype),
        depth(static_cast<int>(indices.shape[-1])),
        count(count_between(indices.shape, 0, indices.shape.rank() - 1)),
        length(count_between(whole, depth, whole.rank())) {}

  /// The piece's first element in the whole. Throws if it lies outside.
  int64_t start_of(int64_t piece, const void* indices) const {
    const Indices coordinates(index_type, indices);
    int64_t place = 0;
    for (int axis = 0; axis < depth; ++axis) {
      const int64_t index = coordinates[piece * depth + axis];
      if (index < 0 || index >= whole[axis]) {
        fail("the index at position {} is {}, outside the valid range [0, {})", piece * depth + axis, index,
             whole[axis]);
      }
      place = place * whole[axis] + index;
    }
    return place * length;
  }

  Shape whole;
  DType index_type;
  int depth;
  int64_t count;
  int64_t length;
};

}  // namespace gradweave
