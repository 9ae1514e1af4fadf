// Shapes that differ from another in one axis, which counts from 0. An unknown rank stays unknown.
#pragma once

#include "support/shape_rules.h"

namespace gradweave {

inline Shape with_dim(const Shape& shape, int axis, int64_t size) {
  if (!shape.has_rank()) return shape;
  Dims dims = shape.dims();
  dims[axis] = size;
  return Shape(dims);
}

inline Shape with_new_axis(const Shape& shape, int axis, int64_t size) {
  if (!shape.has_rank()) return shape;
  Dims dims = shape.dims();
  dims.insert(dims.begin() + axis, size);
  return Shape(dims);
}

inline Shape without_axis(const Shape& shape, int axis) {
  if (!shape.has_rank()) return shape;
  Dims dims = shape.dims();
  dims.erase(dims.begin() + axis);
  return Shape(dims);
}

}  // namespace gradweave
