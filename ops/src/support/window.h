// The geometry that convolutions and pools share.
#pragma once

#include "kernels/table.h"
#include "support/shape_rules.h"

namespace gradweave {

/// Throws for any data_format but NHWC.
void require_channels_last(const Attrs& attrs);

/// Reads strides, dilations and padding, for images of this shape. What is not known stays `any`.
kernels::Window read_window(const Attrs& attrs, const Shape& images, int64_t height, int64_t width);

/// The window of a pool, or of its gradient, over images of this shape.
kernels::Window read_pool(const Attrs& attrs, const Shape& images);
/// The images that a pool, or its gradient, belongs to.
Shape images_of(const OpContext& context);

/// The attributes that `read_window` reads: new ones, or a node's, for its gradients.
Attrs window_attrs(const ConvOptions& options);
Attrs window_attrs(const Node& node);

/// Fixes a Conv2D's number of groups. TensorFlow passes over attributes that begin with an underscore.
inline constexpr std::string_view groups_attr = "_gradweave_groups";

/// The three ops of a convolution or a depthwise one are its derivatives with respect to these.
enum class Unknown { output, input, filter };

/// The shapes of a convolution, from any one of its three ops.
struct Convolution {
  explicit Convolution(const OpContext& context);

  int64_t input_size() const { return window.y.input * window.x.input * window.channels; }
  int64_t output_pixels() const { return window.y.output * window.x.output; }
  int64_t output_size() const { return output_pixels() * filters; }
  int64_t group_channels() const { return window.channels / groups; }
  int64_t group_filters() const { return filters / groups; }
  /// The terms of one output element.
  int64_t patch_size() const { return window.y.size * window.x.size * group_channels(); }
  double flops() const {
    return 2.0 * static_cast<double>(batch * output_pixels()) * static_cast<double>(filter.size());
  }

  /// Whether the filter is square, with neither strides nor dilation.
  bool is_plain_square() const {
    return window.y.size == window.x.size && window.y.stride * window.x.stride == 1 &&
           window.y.dilation * window.x.dilation == 1;
  }
  /// Whether both are ops of the same convolution.
  bool has_shapes_of(const Convolution& other) const {
    return input == other.input && filter == other.filter && window == other.window && groups == other.groups;
  }

  Unknown unknown;
  Shape input;
  Shape filter;
  Shape output;
  kernels::Window window;
  int64_t batch;
  /// Output channels.
  int64_t filters;
  /// Channels and filters fall into this many groups that do not meet. Each channel of a depthwise op is one.
  int64_t groups = 1;
};

}  // namespace gradweave
