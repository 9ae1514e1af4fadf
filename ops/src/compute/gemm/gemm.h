#pragma once

#include "compute/epilogue.h"
#include "compute/isa.h"
#include "compute/prepacking.h"
#include "support/shape_rules.h"

namespace gradweave {

/// From the attributes of a MatMul or a BatchMatMul.
MatMulOptions transposes(std::string_view type, const Attrs& attrs);
/// All but the last two axes.
Shape batch_shape(const Shape& shape);

/// A MatMul or BatchMatMul with known shapes.
struct GemmShape {
  explicit GemmShape(const OpContext& context);

  int64_t batches() const { return std::ssize(a_offsets); }
  double flops() const {
    return 2.0 * static_cast<double>(batches() * rows * columns) * static_cast<double>(depth);
  }

  /// Rows and columns from the given ones onwards, of one product of the batch.
  template <class T>
  kernels::Product<T> part(const T* a, const T* b, T* c, int64_t batch, int64_t row, int64_t column) const {
    return {{a + a_offsets[batch] + row * (transpose_a ? 1 : depth), transpose_a ? rows : depth, transpose_a},
            {b + b_offsets[batch] + column * (transpose_b ? depth : 1), transpose_b ? depth : columns,
             transpose_b},
            c + (batch * rows + row) * columns + column,
            columns,
            rows - row,
            columns - column,
            depth};
  }

  bool transpose_a;
  bool transpose_b;
  int64_t rows;
  int64_t columns;
  int64_t depth;
  /// Where each product's operands begin. A batch that shares its b is one tall product.
  Dims a_offsets;
  Dims b_offsets;
};

Kernel prepare_product(const OpContext& context);

/// What is known about b.
enum class Weights { other, packed, trained };

/// For float32. Its inputs are a, b and those of the epilogue. A second output gets half the sum of the
/// result's squares, whose last bits depend on the threads.
Kernel tuned_gemm(const GemmShape& shape, const RealFormat& format, Weights weights,
                  const EpilogueSlots& epilogue);
bool can_pack_weights(const GemmShape& shape);
Prepacking pack_weights(const GemmShape& shape, const RealFormat& format);

}  // namespace gradweave
