// The layers that treat each example on its own and have no notion of time.
#include <gradweave/ops.h>
#include <gradweave/ops/layers.h>

#include "families/axes.h"
#include "layers/layer_checks.h"

namespace gradweave {
namespace {

/// As one product for all rows, which is much faster than a batch of small ones.
Output multiply_last_axis(const Output& x, const Output& kernel) {
  const int rank = x.shape().rank();
  if (rank == 2) return matmul(x, kernel);
  const Output product = matmul(reshape(x, {-1, x.shape()[-1]}), kernel);
  const Output units = constant(x.graph(), Tensor::of<int64_t>({1}, {kernel.shape()[1]}).cast(DType::int32));
  return reshape(product, concat({slice(shape_of(x), {0}, {rank - 1}), units}, 0));
}

Output reshape_rows(const Output& x, const Shape& row_shape) {
  const int64_t size = x.shape().rank() < 1 ? any : without_axis(x.shape(), 0).size();
  require_input(size != any, x, "a shape [batch, ...] in which all but the batch is known");

  std::vector<int64_t> dims = row_shape.dims();
  if (const auto open = std::ranges::find(dims, any); open != dims.end()) {
    *open = 1;
    *open = size / std::max<int64_t>(Shape(dims).size(), 1);
  }
  require_input(Shape(dims).size() == size, x, fmt::format("rows that fill the shape {}", row_shape));
  dims.insert(dims.begin(), -1);
  return reshape(x, dims);
}

}  // namespace

Dense::Dense(int64_t units, DenseOptions options, std::string_view name)
    : Layer("dense", name), units_(positive(units, "Dense", "units")), options_(std::move(options)) {}

Output Dense::apply(const Output& x) const {
  Output y = multiply_last_axis(x, weight("kernel", {feature_count(x), units_}, options_.initializer));
  if (options_.bias) y = bias_add(y, weight("bias", {units_}, init::zeros()));
  return options_.activation(y);
}

Flatten::Flatten(std::string_view name)
    : Lambda([](const Output& x) { return reshape_rows(x, {any}); }, "flatten", name) {}

Reshape::Reshape(const Shape& row_shape, std::string_view name)
    : Lambda([row_shape](const Output& x) { return reshape_rows(x, row_shape); }, "reshape", name) {}

Dropout::Dropout(double rate, std::string_view name) : Layer("dropout", name), rate_(rate) {
  if (!(rate >= 0 && rate < 1)) fail("Dropout needs a rate from 0 up to but without 1, not {}", rate);
}

Output Dropout::apply(const Output& x) const { return is_training() && rate_ > 0 ? dropout(x, rate_) : x; }

Embedding::Embedding(int64_t count, int64_t width, EmbeddingLayerOptions options, std::string_view name)
    : Layer("embedding", name),
      table_shape_{positive(count, "Embedding", "ids"), positive(width, "Embedding", "dimensions")},
      options_(std::move(options)) {}

Output Embedding::apply(const Output& x) const {
  require_input(x.dtype() == DType::int32 || x.dtype() == DType::int64, x,
                "ids as int32 or int64 (a model has the option input_dtype)");
  return embedding_lookup(weight("embeddings", table_shape_, options_.initializer), x);
}

}  // namespace gradweave
