// Matrix products.
#include "compute/gemm/gemm.h"
#include "families/families.h"

namespace gradweave {
namespace {

Infos infer_product(const OpContext& context) {
  const bool is_plain = context.type == "MatMul";
  const Shape a = is_plain ? with_rank(context.shape(0), 2, "the first factor") : context.shape(0);
  const Shape b = is_plain ? with_rank(context.shape(1), 2, "the second factor") : context.shape(1);
  require_least_rank(a, 2, "the first factor");
  require_least_rank(b, 2, "the second factor");
  const auto [flip_a, flip_b] = transposes(context.type, context.attrs);
  if (differ(a[flip_a ? -2 : -1], b[flip_b ? -1 : -2])) {
    fail(
        "inner dimensions differ: {}{} x {}{}; give the second as many rows as the first has columns, or "
        "transpose one",
        a, flip_a ? " transposed" : "", b, flip_b ? " transposed" : "");
  }
  const Shape batch = broadcast(batch_shape(a), batch_shape(b));
  if (!batch.has_rank()) return {{context.dtype(0)}};
  Dims dims = batch.dims();
  dims.insert(dims.end(), {a[flip_a ? -1 : -2], b[flip_b ? -2 : -1]});
  return {{context.dtype(0), Shape(dims)}};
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
  return {.type = type,
          .inputs = "T:float, T",
          .infer = infer_product,
          .prepare = prepare_product,
          .gradient = product_gradient};
}

}  // namespace

Family matmul_ops() {
  static constexpr OpDef ops[] = {
      product("MatMul"),
      product("BatchMatMul"),
      product("BatchMatMulV2"),
  };
  return ops;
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
