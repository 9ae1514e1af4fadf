// Matrix products. fusion/dense.cc has the tuned kernels for float32.
#include "fusion/hooks.h"
#include "isa.h"
#include "product.h"
#include "strided_view.h"

namespace gradweave {
namespace {

using Context = const GradientContext&;

MatMulOptions transposes(std::string_view type, const Attrs& attrs) {
  if (type == "MatMul") return {attrs.get("transpose_a", false), attrs.get("transpose_b", false)};
  return {attrs.get("adj_x", false), attrs.get("adj_y", false)};
}

Shape batch_shape(const Shape& shape) {
  return shape.has_rank() ? Shape(Dims(shape.dims().begin(), shape.dims().end() - 2)) : shape;
}

Infos infer_product(const OpContext& context) {
  const bool is_plain = context.type == "MatMul";
  const Shape a = is_plain ? with_rank(context.shape(0), 2, "the first factor") : context.shape(0);
  const Shape b = is_plain ? with_rank(context.shape(1), 2, "the second factor") : context.shape(1);
  require_least_rank(a, 2, "the first factor");
  require_least_rank(b, 2, "the second factor");
  const auto [flip_a, flip_b] = transposes(context.type, context.attrs);
  if (differ(a[flip_a ? -2 : -1], b[flip_b ? -1 : -2])) {
    fail("inner dimensions differ: {}{} x {}{}", a, flip_a ? " transposed" : "", b,
         flip_b ? " transposed" : "");
  }
  const Shape batch = broadcast(batch_shape(a), batch_shape(b));
  if (!batch.has_rank()) return {{context.dtype(0)}};
  Dims dims = batch.dims();
  dims.insert(dims.end(), {a[flip_a ? -1 : -2], b[flip_b ? -2 : -1]});
  return {{context.dtype(0), Shape(dims)}};
}

Dims matrix_offsets(const Shape& factor, const Shape& batch) {
  Dims own(batch_shape(factor).size());
  for (int64_t index = 0; index < std::ssize(own); ++index) own[index] = index * factor[-1] * factor[-2];
  Dims all(batch.size());
  if (!all.empty())
    StridedView::broadcast(DType::int64, batch_shape(factor), batch)
        .gather(own.data(), all.data(), 0, batch.size());
  return all;
}

/// Eigen's bits depend on the size of a block, so the grid is fixed.
Kernel prepare_product(const OpContext& context) {
  constexpr int64_t block_rows = 192;
  constexpr int64_t block_columns = 144;
  constexpr int64_t terms_per_task = 200'000;
  const ProductShape shape(context);
  const int64_t down = ceil_div(shape.rows, block_rows);
  const int64_t across = ceil_div(shape.columns, block_columns);
  const int64_t block_terms =
      std::min(shape.rows, block_rows) * std::min(shape.columns, block_columns) * shape.depth;
  const int64_t grain = ceil_div(terms_per_task, std::max<int64_t>(block_terms, 1));
  return for_real(context.dtype(0), [&]<class T>(T) -> Kernel {
    return {[=, multiply = real_kernels<T>().product](const Buffers& data) {
              parallel_ranges(shape.batches() * down * across, grain, [&](int64_t begin, int64_t end, int) {
                for (int64_t block = begin; block < end; ++block) {
                  kernels::Product<T> part =
                      shape.part(data.in<T>(0), data.in<T>(1), data.out<T>(), block / (down * across),
                                 block / across % down * block_rows, block % across * block_columns);
                  part.rows = std::min(part.rows, block_rows);
                  part.columns = std::min(part.columns, block_columns);
                  multiply(part);
                }
              });
            },
            0, 0, shape.flops()};
  });
}

/// A batch of matrices as one tall matrix.
Output stacked_rows(const Output& x) { return reshape(x, {-1, x.shape()[-1]}); }

/// For c = a b: da = dc b' and db = a' dc, each transposed again if its factor was.
Output product_gradient(Context c) {
  const auto [flip_a, flip_b] = transposes(c.node.type(), c.node.attrs());
  const Output a = c.input(0);
  const Output b = c.input(1);
  Output dc = c.gradient();
  if (c.wanted == 0) {
    const Output da = flip_a ? matmul(b, dc, {flip_b, true}) : matmul(dc, b, {false, !flip_b});
    return b.shape().rank() == 2 ? da : unbroadcast(da, a);
  }
  // Weights that a whole batch shares need no product for each of its members.
  const bool is_shared =
      b.shape().rank() == 2 && a.shape().rank() > 2 && !flip_a && a.shape()[-1] > 0 && dc.shape()[-1] > 0;
  const Output inputs = is_shared ? stacked_rows(a) : a;
  if (is_shared) dc = stacked_rows(dc);
  const Output db = flip_b ? matmul(dc, inputs, {true, flip_a}) : matmul(inputs, dc, {!flip_a, false});
  return inputs.shape().rank() == 2 ? db : unbroadcast(db, b);
}

constexpr OpDef product(std::string_view type) {
  return {type,         "T:float, T", infer_product, prepare_product, product_gradient,
          OpKind::pure, false,        fuse_dense};
}

constexpr OpDef ops[] = {product("MatMul"), product("BatchMatMul"), product("BatchMatMulV2")};

}  // namespace

Family product_ops() { return ops; }

ProductShape::ProductShape(const OpContext& context)
    : transpose_a(transposes(context.type, context.attrs).transpose_a),
      transpose_b(transposes(context.type, context.attrs).transpose_b),
      rows(context.outputs[0].shape[-2]),
      columns(context.outputs[0].shape[-1]),
      depth(context.shape(0)[transpose_a ? -2 : -1]) {
  if (context.outputs[0].shape.size() == 0) return;
  const Shape batch = batch_shape(context.outputs[0].shape);
  if (!transpose_a && batch_shape(context.shape(1)).size() == 1) {
    rows *= batch.size();
    a_offsets = b_offsets = {0};
  } else {
    a_offsets = matrix_offsets(context.shape(0), batch);
    b_offsets = matrix_offsets(context.shape(1), batch);
  }
}

Output matmul(const Output& a, const Output& b, MatMulOptions options, std::string_view name) {
  const auto is_matrix_or_less = [](const Output& x) {
    return x.shape().has_rank() && x.shape().rank() <= 2;
  };
  if (is_matrix_or_less(a) && is_matrix_or_less(b)) {
    return make("MatMul", {a, b},
                {{"transpose_a", options.transpose_a}, {"transpose_b", options.transpose_b}}, name);
  }
  return make("BatchMatMulV2", {a, b}, {{"adj_x", options.transpose_a}, {"adj_y", options.transpose_b}},
              name);
}

}  // namespace gradweave
