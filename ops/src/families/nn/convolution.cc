// Convolutions: plain, transposed and depthwise.
#include "compute/conv/convolution.h"

#include "families/families.h"

namespace gradweave {
namespace {

Infos infer_convolution(const OpContext& context) {
  const Convolution convolution(context);
  if (convolution.unknown == Unknown::input) return {{context.dtype(2), convolution.input}};
  return {
      {context.dtype(0), convolution.unknown == Unknown::filter ? convolution.filter : convolution.output}};
}

/// The three ops are the derivatives of one trilinear form of input, filter and output. So the gradient of
/// each is one of the others, with the incoming gradient in the place of the op's own result.
Output convolution_gradient(const GradientContext& context) {
  const std::string_view type = context.node.type();
  const std::string base(type.substr(0, type.find("Backprop")));
  std::vector<Output> operands = context.node.inputs();
  operands.resize(3);
  operands[type.ends_with("Input") ? 0 : type.ends_with("Filter") ? 1 : 2] = context.gradient();
  if (context.wanted == 2) return make(base, {operands[0], operands[1]}, window_attrs(context.node));
  operands[context.wanted] = shape_of(operands[context.wanted]);
  return make(base + (context.wanted == 0 ? "BackpropInput" : "BackpropFilter"), operands,
              window_attrs(context.node));
}

constexpr OpDef convolution(std::string_view type, std::string_view inputs) {
  return {.type = type,
          .inputs = inputs,
          .infer = infer_convolution,
          .prepare = type.starts_with("Depthwise") ? prepare_depthwise : prepare_convolution,
          .gradient = convolution_gradient};
}

}  // namespace

Family convolution_ops() {
  static constexpr OpDef ops[] = {
      convolution("Conv2D", "T:float, T"),
      convolution("Conv2DBackpropInput", "const int32, T:float, T"),
      convolution("Conv2DBackpropFilter", "T:float, const int32, T"),
      convolution("DepthwiseConv2dNative", "T:float, T"),
      convolution("DepthwiseConv2dNativeBackpropInput", "const int32, T:float, T"),
      convolution("DepthwiseConv2dNativeBackpropFilter", "T:float, const int32, T"),
  };
  return ops;
}

Output conv2d(const Output& x, const Output& filter, ConvOptions options, std::string_view name) {
  if (options.groups < 1) fail("conv2d: groups must be 1 or more, not {}", options.groups);
  // The op itself takes any multiple of the filter's channels for groups, so it is told what was meant.
  Attrs attrs = window_attrs(options);
  const bool fits = x.shape().rank() == 4 && filter.shape().rank() == 4 && filter.shape()[2] != any &&
                    x.shape()[3] == checked_product(filter.shape()[2], options.groups);
  if (!fits) attrs.set(std::string(groups_attr), options.groups);
  return make("Conv2D", {x, filter}, std::move(attrs), name);
}

Output conv2d_transpose(const Output& x, const Output& filter, Size2D output_size, ConvOptions options,
                        std::string_view name) {
  if (options.groups != 1) fail("conv2d_transpose: groups must be 1, not {}", options.groups);
  return compose(x.graph(), name, "conv2d_transpose", [&] {
    with_rank(x.shape(), 4, "conv2d_transpose: the images");
    with_rank(filter.shape(), 4, "conv2d_transpose: the filter");
    const Integers shape{dim(x, 0), output_size.height, output_size.width, dim(filter, 2)};
    return make("Conv2DBackpropInput", {shape.in(x.graph()), filter, x}, window_attrs(options));
  });
}

Output depthwise_conv2d(const Output& x, const Output& filter, ConvOptions options, std::string_view name) {
  if (options.groups != 1) fail("depthwise_conv2d: each channel is a group, so leave `groups` at 1");
  return make("DepthwiseConv2dNative", {x, filter}, window_attrs(options), name);
}

}  // namespace gradweave
