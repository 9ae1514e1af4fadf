// The geometry of convolutions and pools. ONNX's images are [batch, channels, ...], with any number of axes.
#pragma once

#include "graph/onnx/call.h"

namespace gradweave::onnx {

struct Window {
  /// Reads the strides, the dilations and the pads, but not `auto_pad`.
  Window(Call& call, Dims kernel);
  /// Sets the pads from `auto_pad`.
  void pad_automatically(Call& call, const Output& x);

  int rank() const { return static_cast<int>(sizes.size()); }
  int64_t span(int axis) const { return (sizes[axis] - 1) * dilations[axis] + 1; }
  bool is_padded() const;
  /// Whether our ops for images take it.
  bool is_plain() const { return rank() <= 2 && std::ranges::count(dilations, 1) == rank(); }
  /// The attributes of our ops, from the last two axes.
  Attrs attrs() const;
  /// `value` may be no tensor, for zeros.
  Output pad(const Output& x, const Output& value = {}) const;
  /// The places [steps, taps] that the windows cover on an axis of this size, padding included.
  Output places(int axis, const Output& padded_size) const;

  Dims sizes;
  Dims strides;
  Dims dilations;
  Dims before;
  Dims after;
  /// TensorFlow's SAME, for sizes that are not known yet.
  bool is_same = false;
};

/// To and from our images, which have their channels last and at least two other axes.
Output channels_last(const Output& x, int spatial_rank);
Output channels_first(const Output& x, int spatial_rank);

/// A Conv node's result, for these operands. `bias` may be no tensor.
Output convolution(Call& call, const Output& x, const Output& filter, const Output& bias);

}  // namespace gradweave::onnx
