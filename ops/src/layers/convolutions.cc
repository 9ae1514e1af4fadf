// The layers that slide a window of weights over images or sequences.
#include <gradweave/ops.h>
#include <gradweave/ops/layers.h>

#include "layers/layer_checks.h"
#include "support/compose.h"
#include "support/window.h"

namespace gradweave {
namespace {

Size2D positive_window(Size2D window, std::string_view layer) {
  positive(std::min(window.height, window.width), layer, "rows and columns in its window");
  return window;
}

/// One axis of a transposed convolution: how much further than its stride the window reaches.
int64_t window_overhang(int64_t window, int64_t stride, int64_t dilation) {
  return std::max<int64_t>(checked_product(window - 1, dilation) + 1 - stride, 0);
}

}  // namespace

Conv2D::Conv2D(int64_t filters, Size2D window, Conv2DOptions options, std::string_view name)
    : Layer("conv2d", name),
      filters_(positive(filters, "Conv2D", "filters")),
      window_(positive_window(window, "Conv2D")),
      options_(std::move(options)) {}

Output Conv2D::apply(const Output& x) const {
  require_images(x);
  const Variable kernel =
      weight("kernel", {window_.height, window_.width, feature_count(x), filters_}, options_.initializer);
  Output y = conv2d(x, kernel, {options_.strides, options_.padding, options_.dilations});
  if (options_.bias) y = bias_add(y, weight("bias", {filters_}, init::zeros()));
  return options_.activation(y);
}

Conv2DTranspose::Conv2DTranspose(int64_t filters, Size2D window, Conv2DOptions options, std::string_view name)
    : Layer("conv2d_transpose", name),
      filters_(positive(filters, "Conv2DTranspose", "filters")),
      window_(positive_window(window, "Conv2DTranspose")),
      options_(std::move(options)) {
  positive(std::min(options_.strides.height, options_.strides.width), "Conv2DTranspose",
           "pixels in a stride");
}

Output Conv2DTranspose::apply(const Output& x) const {
  require_images(x);
  const Variable kernel =
      weight("kernel", {window_.height, window_.width, filters_, feature_count(x)}, options_.initializer);
  const Size2D strides = options_.strides, dilations = options_.dilations;
  const int64_t rows = window_overhang(window_.height, strides.height, dilations.height);
  const int64_t columns = window_overhang(window_.width, strides.width, dilations.width);
  const bool is_same = options_.padding == Padding::same;
  const Integers shape{dim(x, 0), dim(x, 1) * strides.height + (is_same ? 0 : rows),
                       dim(x, 2) * strides.width + (is_same ? 0 : columns), filters_};
  Attrs attrs = window_attrs({strides, options_.padding, dilations});
  if (is_same && (x.shape()[1] == any || x.shape()[2] == any)) {
    // The result is a multiple of the strides, so its padding is the same at every size. ONNX has to know it.
    attrs.set("padding", std::string("EXPLICIT"));
    attrs.set("explicit_paddings",
              Dims{0, 0, rows / 2, rows - rows / 2, columns / 2, columns - columns / 2, 0, 0});
  }
  Output y = make("Conv2DBackpropInput", {shape.in(x.graph()), kernel, x}, std::move(attrs));
  if (options_.bias) y = bias_add(y, weight("bias", {filters_}, init::zeros()));
  return options_.activation(y);
}

DepthwiseConv2D::DepthwiseConv2D(Size2D window, DepthwiseConv2DOptions options, std::string_view name)
    : Layer("depthwise_conv2d", name),
      window_(positive_window(window, "DepthwiseConv2D")),
      options_(std::move(options)) {
  positive(options_.depth_multiplier, "DepthwiseConv2D", "channels made of each");
}

Output DepthwiseConv2D::apply(const Output& x) const {
  require_images(x);
  const Variable kernel =
      weight("kernel", {window_.height, window_.width, feature_count(x), options_.depth_multiplier},
             options_.initializer);
  Output y = depthwise_conv2d(x, kernel, {options_.strides, options_.padding, options_.dilations});
  if (options_.bias) y = bias_add(y, weight("bias", {y.shape()[3]}, init::zeros()));
  return options_.activation(y);
}

SeparableConv2D::SeparableConv2D(int64_t filters, Size2D window, DepthwiseConv2DOptions options,
                                 std::string_view name)
    : Layer("separable_conv2d", name),
      filters_(positive(filters, "SeparableConv2D", "filters")),
      window_(positive_window(window, "SeparableConv2D")),
      options_(std::move(options)) {
  positive(options_.depth_multiplier, "SeparableConv2D", "channels made of each");
}

Output SeparableConv2D::apply(const Output& x) const {
  require_images(x);
  const Variable depthwise =
      weight("depthwise_kernel", {window_.height, window_.width, feature_count(x), options_.depth_multiplier},
             options_.initializer);
  Output y = depthwise_conv2d(x, depthwise, {options_.strides, options_.padding, options_.dilations});
  y = conv2d(y, weight("pointwise_kernel", {1, 1, y.shape()[3], filters_}, options_.initializer));
  if (options_.bias) y = bias_add(y, weight("bias", {filters_}, init::zeros()));
  return options_.activation(y);
}

Conv1D::Conv1D(int64_t filters, int64_t window, Conv1DOptions options, std::string_view name)
    : Layer("conv1d", name),
      filters_(positive(filters, "Conv1D", "filters")),
      window_(positive(window, "Conv1D", "steps in its window")),
      options_(std::move(options)) {
  positive(options_.dilations, "Conv1D", "steps in a dilation");
  if (options_.causal && options_.padding == Padding::valid)
    fail("Conv1D: `causal` pads in front, so it does not go with Padding::valid");
}

// Sequences are images of one row.
Output Conv1D::apply(const Output& x) const {
  require_steps(x);
  const Variable kernel = weight("kernel", {window_, feature_count(x), filters_}, options_.initializer);
  Attrs attrs = window_attrs({{1, options_.strides}, options_.padding, {1, options_.dilations}});
  if (options_.causal) {
    attrs.set("padding", std::string("EXPLICIT"));
    attrs.set("explicit_paddings",
              Dims{0, 0, 0, 0, checked_product(window_ - 1, options_.dilations), 0, 0, 0});
  }
  Output y = make("Conv2D", {expand_dims(x, 1), expand_dims(kernel, 0)}, std::move(attrs));
  if (options_.bias) y = bias_add(y, weight("bias", {filters_}, init::zeros()));
  return options_.activation(squeeze(y, 1));
}

}  // namespace gradweave
