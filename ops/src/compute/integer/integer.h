// The kernels of a quantised network. They read bytes, and give bytes or float32.
#pragma once

#include "compute/isa.h"
#include "compute/prepacking.h"
#include "support/window.h"

namespace gradweave {

/// Where a kernel finds its operands. Input 0 has the bytes, and input 1 any weights. -1 stands for none.
struct IntegerSlots {
  kernels::Levels levels(const Buffers& data) const {
    return {data.in<uint8_t>(0), is_signed, zero < 0 ? 0 : static_cast<int32_t>(*data.in<float>(zero))};
  }
  kernels::Rescaling rescaling(const Buffers& data) const {
    kernels::Rescaling all = numbers;
    if (scales >= 0) all.scales = data.in<float>(scales);
    if (bias >= 0) all.bias = data.in<float>(bias);
    if (addend >= 0) all.addend = data.inputs[addend];
    all.result = data.outputs[0];
    return all;
  }

  bool is_signed = false;
  int zero = -1;
  int scales = -1;
  int bias = -1;
  int addend = -1;
  /// All but the pointers.
  kernels::Rescaling numbers{};
};

/// A convolution without groups. A matrix product is one whose image is a column of pixels.
struct IntegerShape {
  static IntegerShape of_product(int64_t rows, int64_t columns, int64_t depth) {
    return {{{rows, rows, 1, 1, 1, 0}, {1, 1, 1, 1, 1, 0}, depth}, 1, columns};
  }
  int64_t depth() const { return window.y.size * window.x.size * window.channels; }

  kernels::Window window;
  int64_t batch;
  int64_t columns;
};

/// From float32 weights [depth, columns], or their transpose, that are whole numbers.
Prepacking pack_integer_weights(const IntegerShape& shape, const IntegerFormat& format, bool transposed);
Kernel integer_product_kernel(const IntegerShape& shape, const IntegerFormat& format,
                              const IntegerSlots& slots);

/// With one filter for each channel, of whole numbers in float32.
Kernel integer_depthwise_kernel(const Convolution& shape, const IntegerSlots& slots);
Kernel rescale_kernel(int64_t count, const IntegerSlots& slots);
/// Its inputs are the reals, the scale and the zero, all in float32.
Kernel quantize_kernel(int64_t count, DType dtype);

}  // namespace gradweave
