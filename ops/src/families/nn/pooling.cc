// Max and average pooling.

#include "compute/pooling.h"

#include "families/families.h"

namespace gradweave {
namespace {

using Context = const GradientContext&;

Infos infer_pool(const OpContext& context) {
  const Shape images = images_of(context);
  const kernels::Window window = read_pool(context.attrs, images);
  const Shape pooled{images[0], window.y.output, window.x.output, images[3]};
  for (const TensorInfo& given : context.inputs.subspan(1))
    merged(pooled, given.shape, "the pool's result and its gradient");
  return {{context.inputs.back().dtype, context.inputs.size() == 1 ? pooled : images}};
}

Output pool(std::string_view type, const Output& x, const PoolOptions& options, std::string_view name) {
  Attrs attrs =
      window_attrs({.strides = options.strides.value_or(options.window), .padding = options.padding});
  attrs.set("ksize", Dims{1, options.window.height, options.window.width, 1});
  return make(type, {x}, attrs, name);
}

}  // namespace

Family pooling_ops() {
  static constexpr OpDef ops[] = {
      {.type = "MaxPool",
       .inputs = "T:float",
       .infer = infer_pool,
       .prepare = prepare_pool,
       .gradient =
           [](Context c) {
             return make("MaxPoolGrad", {c.input(0), c.output(), c.gradient()}, window_attrs(c.node));
           }},
      {.type = "MaxPoolGrad",
       .inputs = "T:float, T, T",
       .infer = infer_pool,
       .prepare = prepare_pool,
       .gradient = no_second_derivative},
      {.type = "AvgPool",
       .inputs = "T:float",
       .infer = infer_pool,
       .prepare = prepare_pool,
       .gradient =
           [](Context c) {
             return make("AvgPoolGrad", {shape_of(c.input(0)), c.gradient()}, window_attrs(c.node));
           }},
      {.type = "AvgPoolGrad",
       .inputs = "const int32, T:float",
       .infer = infer_pool,
       .prepare = prepare_pool,
       .gradient = [](Context c) { return make("AvgPool", {c.gradient()}, window_attrs(c.node)); }},
  };
  return ops;
}

Output max_pool(const Output& x, PoolOptions options, std::string_view name) {
  return pool("MaxPool", x, options, name);
}
Output avg_pool(const Output& x, PoolOptions options, std::string_view name) {
  return pool("AvgPool", x, options, name);
}

}  // namespace gradweave
