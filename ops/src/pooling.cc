// Max and average pooling.
#include "pooling.h"

#include "fusion/hooks.h"
#include "isa.h"
#include "strided_view.h"

namespace gradweave {
namespace {

using Context = const GradientContext&;

Shape images_of(const OpContext& context) {
  return with_rank(context.type == "AvgPoolGrad" ? context.spelled_shape(0) : context.shape(0), 4,
                   "the images");
}

Infos infer_pool(const OpContext& context) {
  const Shape images = images_of(context);
  const kernels::Window window = read_pool(context.attrs, images);
  const Shape pooled{images[0], window.y.output, window.x.output, images[3]};
  for (const TensorInfo& given : context.inputs.subspan(1))
    merged(pooled, given.shape, "the pool's result and its gradient");
  return {{context.inputs.back().dtype, context.inputs.size() == 1 ? pooled : images}};
}

Kernel prepare_pool(const OpContext& context) {
  const Shape images = images_of(context);
  const kernels::Window window = read_pool(context.attrs, images);
  const int64_t in = count_between(images, 1, 4);
  const int64_t out = window.y.output * window.x.output * window.channels;
  const bool is_max = context.type.starts_with("Max");
  const bool is_forward = context.inputs.size() == 1;
  return for_real(context.outputs[0].dtype, [&]<class T>(T) -> Kernel {
    return {[=, batch = images[0], &loops = real_kernels<T>().images](const Buffers& data) {
      parallel_ranges(
          batch, ceil_div(elements_per_task, std::max<int64_t>(in, 1)), [&](int64_t begin, int64_t end, int) {
            for (int64_t image = begin; image < end; ++image) {
              if (is_forward) {
                (is_max ? loops.max_pool : loops.average_pool)(window, data.in<T>(0) + image * in,
                                                               data.out<T>() + image * out);
              } else if (is_max) {
                loops.max_pool_gradient(window, data.in<T>(0) + image * in, data.in<T>(1) + image * out,
                                        data.in<T>(2) + image * out, data.out<T>() + image * in);
              } else {
                loops.average_pool_gradient(window, data.in<T>(1) + image * out, data.out<T>() + image * in);
              }
            }
          });
    }};
  });
}

constexpr OpDef ops[] = {
    {"MaxPool", "T:float", infer_pool, prepare_pool,
     [](Context c) {
       return make("MaxPoolGrad", {c.input(0), c.output(), c.gradient()}, window_attrs(c.node));
     }},
    {"MaxPoolGrad", "T:float, T, T", infer_pool, prepare_pool, no_second_derivative, OpKind::pure, false,
     gate_before_unpooling},
    {"AvgPool", "T:float", infer_pool, prepare_pool,
     [](Context c) {
       return make("AvgPoolGrad", {shape_of(c.input(0)), c.gradient()}, window_attrs(c.node));
     }},
    {"AvgPoolGrad", "const int32, T:float", infer_pool, prepare_pool,
     [](Context c) { return make("AvgPool", {c.gradient()}, window_attrs(c.node)); }},
};

Output pool(std::string_view type, const Output& x, const PoolOptions& options, std::string_view name) {
  Attrs attrs =
      window_attrs({.strides = options.strides.value_or(options.window), .padding = options.padding});
  attrs.set("ksize", Dims{1, options.window.height, options.window.width, 1});
  return make(type, {x}, attrs, name);
}

}  // namespace

Family pooling_ops() { return ops; }

kernels::Window read_pool(const Attrs& attrs, const Shape& images) {
  const auto& size = attrs.get<Dims>("ksize");
  if (size.size() != 4 || size[0] != 1 || size[3] != 1 || size[1] < 1 || size[2] < 1) {
    fail("the window must be [1, height, width, 1] with positive sizes, not {}", list_text(size));
  }
  return read_window(attrs, images, size[1], size[2]);
}

Output max_pool(const Output& x, PoolOptions options, std::string_view name) {
  return pool("MaxPool", x, options, name);
}
Output avg_pool(const Output& x, PoolOptions options, std::string_view name) {
  return pool("AvgPool", x, options, name);
}

}  // namespace gradweave
