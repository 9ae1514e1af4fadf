// Max and average pooling.
#include "compute/pooling.h"

#include "families/families.h"

namespace gradweave {
namespace {

Infos infer_pool(const OpContext& context) {
  const Shape images = images_of(context);
  const kernels::Window window = read_pool(context.attrs, images);
  const Shape pooled{images[0], window.y.output, window.x.output, images[3]};
  for (const TensorInfo& given : context.inputs.subspan(1))
    merged(pooled, given.shape, "the pool's result and its gradient");
  return {{context.inputs.back().dtype, context.inputs.size() == 1 ? pooled : images}};
}

/// MaxPoolGradGrad: the elements of input 2 at the places where those of input 0 have won.
Infos infer_winners(const OpContext& context) {
  merged(images_of(context), context.shape(2), "the images and their gradient");
  Infos pooled = infer_pool({context.type, context.attrs, context.inputs.first(1)});
  merged(pooled[0].shape, context.shape(1), "the pool's result and the one that is given");
  return pooled;
}

/// The two are each other's transposes, and the winners do not change with a small change of the images.
Output other_max_pool_gradient(std::string_view type, Context c) {
  return c.wanted == 2 ? make(type, {c.input(0), c.input(1), c.gradient()}, window_attrs(c.node)) : Output();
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
       .gradient = [](Context c) { return other_max_pool_gradient("MaxPoolGradGrad", c); }},
      {.type = "MaxPoolGradGrad",
       .inputs = "T:float, T, T",
       .infer = infer_winners,
       .prepare = prepare_pool_winners,
       .gradient = [](Context c) { return other_max_pool_gradient("MaxPoolGrad", c); }},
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
