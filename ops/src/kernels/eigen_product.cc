// The general matrix product. Eigen's bits depend on the size of the piece that it is given, so callers cut
// on a grid that the shapes alone decide.
#include <Eigen/Core>

#include "variant.h"

namespace gradweave::kernels::GRADWEAVE_VARIANT {
namespace {

template <class T, int order>
using Dense = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic, order>;

template <class T, int order>
using View = Eigen::Map<const Dense<T, order>, Eigen::Unaligned, Eigen::OuterStride<>>;

template <int a_order, int b_order, class T>
void add_product(const Product<T>& product) {
  using Stride = Eigen::OuterStride<>;
  const View<T, a_order> a(product.a.data, product.rows, product.depth, Stride(product.a.stride));
  const View<T, b_order> b(product.b.data, product.depth, product.columns, Stride(product.b.stride));
  Eigen::Map<Dense<T, Eigen::RowMajor>, Eigen::Unaligned, Stride> c(product.c, product.rows, product.columns,
                                                                    Stride(product.c_stride));
  c.noalias() += a * b;
}

template <class T>
void multiply(const Product<T>& product) {
  for (int64_t row = 0; !product.accumulate && row < product.rows; ++row) {
    set_zero(product.c + row * product.c_stride, product.columns);
  }
  if (product.rows == 0 || product.columns == 0 || product.depth == 0) return;
  using Eigen::ColMajor, Eigen::RowMajor;
  if (product.a.transposed) {
    product.b.transposed ? add_product<ColMajor, ColMajor>(product)
                         : add_product<ColMajor, RowMajor>(product);
  } else {
    product.b.transposed ? add_product<RowMajor, ColMajor>(product)
                         : add_product<RowMajor, RowMajor>(product);
  }
}

}  // namespace

void add_eigen_products(Table& table) {
  table.float32.product = multiply<float>;
  table.float64.product = multiply<double>;
}

}  // namespace gradweave::kernels::GRADWEAVE_VARIANT
