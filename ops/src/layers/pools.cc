#include <gradweave/ops.h>
#include <gradweave/ops/layers.h>

#include "layers/layer_checks.h"

namespace gradweave {
namespace {

/// Sequences are images of one row.
Lambda::Function pool_of_steps(decltype(max_pool)* pool_images, const Pool1DOptions& options) {
  const PoolOptions in_row{
      {1, options.window}, Size2D(1, options.strides.value_or(options.window)), options.padding};
  return [=](const Output& x) {
    require_steps(x);
    return squeeze(pool_images(expand_dims(x, 1), in_row, {}), 1);
  };
}

Axes axes_of_places(const Output& x) {
  require_input(x.shape().rank() >= 3, x, "a shape [batch, ..., channels] of rank 3 or more");
  std::vector<int64_t> axes;
  for (int axis = 1; axis + 1 < x.shape().rank(); ++axis) axes.push_back(axis);
  return axes;
}

}  // namespace

MaxPool1D::MaxPool1D(Pool1DOptions options, std::string_view name)
    : Lambda(pool_of_steps(max_pool, options), "max_pool1d", name) {}

AvgPool1D::AvgPool1D(Pool1DOptions options, std::string_view name)
    : Lambda(pool_of_steps(avg_pool, options), "avg_pool1d", name) {}

MaxPool2D::MaxPool2D(PoolOptions options, std::string_view name)
    : Lambda([options](const Output& x) { return max_pool(x, options); }, "max_pool2d", name) {}

AvgPool2D::AvgPool2D(PoolOptions options, std::string_view name)
    : Lambda([options](const Output& x) { return avg_pool(x, options); }, "avg_pool2d", name) {}

GlobalAvgPool::GlobalAvgPool(std::string_view name)
    : Lambda([](const Output& x) { return reduce_mean(x, axes_of_places(x)); }, "global_avg_pool", name) {}

GlobalMaxPool::GlobalMaxPool(std::string_view name)
    : Lambda([](const Output& x) { return reduce_max(x, axes_of_places(x)); }, "global_max_pool", name) {}

}  // namespace gradweave
