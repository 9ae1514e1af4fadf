// The hot loops of one instruction set. README.md has the rules for this folder.
#pragma once

#include <gradweave/core/dtype.h>

#include "tuned.h"

namespace gradweave::kernels {

/// Applies an element-wise op. The output may be one of the inputs. `parameter` is LeakyRelu's slope.
using MapFunction = void (*)(const void* const* inputs, void* output, int64_t count, double parameter);

struct Reduction {
  /// One result for each of `count` consecutive rows.
  void (*rows)(const void* input, void* output, int64_t count, int64_t length) = nullptr;
  /// One result for each of `width` columns, from `count` rows that lie `stride` apart.
  void (*columns)(const void* input, void* output, int64_t count, int64_t width, int64_t stride) = nullptr;
};

/// Fills each of `count` consecutive rows with its own value.
using SpreadFunction = void (*)(const void* values, void* rows, int64_t count, int64_t length);

/// An optimizer's rule. `state` is the variable and its slots; `scalars` are the op's other inputs in order.
using UpdateFunction = void (*)(void* const* state, const void* gradient, const double* scalars,
                                int64_t count);

/// c = a b, or c += a b, for a [rows, depth] and b [depth, columns].
template <class T>
struct Product {
  Matrix<T> a;
  Matrix<T> b;
  T* c;
  int64_t c_stride;
  int64_t rows;
  int64_t columns;
  int64_t depth;
  bool accumulate = false;
};

/// How a window moves along one axis of an image.
struct WindowAxis {
  int64_t input;
  int64_t output;
  int64_t size;
  int64_t stride;
  int64_t dilation;
  /// Zeros before the first pixel.
  int64_t padding;

  bool operator==(const WindowAxis&) const = default;
};

struct Window {
  WindowAxis y;
  WindowAxis x;
  int64_t channels;

  bool operator==(const Window&) const = default;
};

/// Each of these works on one image.
template <class T>
struct ImageKernels {
  void (*max_pool)(const Window&, const T* x, T* y);
  void (*max_pool_gradient)(const Window&, const T* x, const T* y, const T* dy, T* dx);
  void (*average_pool)(const Window&, const T* x, T* y);
  void (*average_pool_gradient)(const Window&, const T* dy, T* dx);
  void (*depthwise)(const Window&, int64_t multiplier, const T* x, const T* filter, T* y);
  void (*depthwise_input_gradient)(const Window&, int64_t multiplier, const T* filter, const T* dy, T* dx);
  /// Adds to `dfilter`.
  void (*depthwise_filter_gradient)(const Window&, int64_t multiplier, const T* x, const T* dy, T* dfilter);
};

template <class T>
struct RealKernels {
  /// Eigen's.
  void (*product)(const Product<T>&);
  /// Also gives each row's largest logit, and its sum of exp(logit - largest).
  void (*softmax)(const T* logits, T* probabilities, T* maxima, T* sums, int64_t rows, int64_t classes);
  /// For each channel, the sum of (y - y_centre) and of (y - y_centre) (x - x_centre).
  void (*channel_sums)(const T* x, const T* x_centre, const T* y, const T* y_centre, T* sums, T* products,
                       int64_t rows, int64_t channels);
  T (*sum_of_squares)(const T* x, int64_t count);
  /// Uniform in [0, 1): elements `first` onwards of a stream's draw. `first` is a multiple of `random_block`.
  void (*uniform)(uint64_t key, uint64_t draw, int64_t first, T* output, int64_t count);
  ImageKernels<T> images;
};

inline constexpr int64_t random_block = 64;

struct Table {
  /// The look-ups take TensorFlow's name for the op, and give null if it has no loop for the type.
  MapFunction (*find_map)(const char* op, DType dtype);
  MapFunction (*find_cast)(DType from, DType to);
  Reduction (*find_reduction)(const char* op, DType dtype);
  SpreadFunction (*find_spread)(DType dtype);
  UpdateFunction (*find_update)(const char* op, DType dtype);
  RealKernels<float> float32;
  RealKernels<double> float64;
  Tuned tuned;
};

}  // namespace gradweave::kernels
