// Matrix products, and sums of products over named axes.
#include "graph/onnx/lowerings/families.h"

namespace gradweave::onnx {
namespace {

Results general_product(Call& c) {
  const auto scaled = [](const Output& x, double factor) { return factor == 1 ? x : x * factor; };
  const Output result = scaled(product(c[0], c[1], {c.flag("transA"), c.flag("transB")}), c.real("alpha", 1));
  const double beta = c.real("beta", 1);
  return c.has(2) && beta != 0 ? result + scaled(c[2], beta) : result;
}

}  // namespace

Family product_lowerings() {
  return {
      {"MatMul", [](Call& c) -> Results { return matrix_product(c[0], c[1]); }},
      {"Gemm", general_product},
      {"Einsum", [](Call& c) -> Results { return einstein_sum(c.attr<std::string>("equation"), c.all()); }},
  };
}

}  // namespace gradweave::onnx
