// The hot loops of one instruction set. README.md has the rules for this folder.
#pragma once

#include <gradweave/core/dtype.h>

#include "tuned.h"

namespace gradweave::kernels {

/// Applies an element-wise op. The output may be one of the inputs. `parameter` is LeakyRelu's slope, or the
/// divisor of DivideBy, which turns a sum into a mean.
using MapFunction = void (*)(const void* const* inputs, void* output, int64_t count, double parameter);

/// Works on `count` consecutive rows.
using RowFunction = void (*)(const void* input, void* output, int64_t count, int64_t length);

struct Reduction {
  /// One result for each row.
  RowFunction rows = nullptr;
  /// One result for each of `width` columns, from `count` rows that lie `stride` apart.
  void (*columns)(const void* input, void* output, int64_t count, int64_t width, int64_t stride) = nullptr;
};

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

/// What becomes of integer sums. Each gives (sum * scales[column] + bias[column]) * factor + offset + addend
/// * addend_factor, clamped. For a result of bytes that is rounded, and `zero` is added.
struct Rescaling {
  /// These three may be null.
  const float* scales;
  const float* bias;
  const void* addend;
  /// These two are float32, uint8 or int8.
  DType addend_type;
  DType type;
  void* result;
  /// Between the rows of the result, and of the addend.
  int64_t stride;
  float factor;
  float offset;
  float addend_factor;
  float low;
  float high;
  int32_t zero;
};

/// Quantised values: bytes, of which one stands for zero.
struct Levels {
  const uint8_t* data;
  bool is_signed;
  int32_t zero;
};

/// Sums of this many terms fit in 32 bits, whatever the bytes are.
inline constexpr int64_t deepest_integer_product = 32 * 1024;

/// (a - zero) b, in exact sums. b is packed.
struct IntegerProduct {
  Levels a;
  Spacing a_rows;
  Spacing a_depth;
  Panels b;
  /// Of b, padded to whole panels.
  const int32_t* column_sums;
  int64_t rows;
  int64_t columns;
  int64_t depth;
  /// Whether a comes from beyond the second-level cache.
  bool looks_ahead;
  Rescaling rescaling;
  /// Where the product's first element lies in the result.
  int64_t first_row;
  int64_t first_column;
};

struct IntegerKernels {
  /// For weights from -128 to 127.
  Format<IntegerProduct> int8;
  /// For weights from -255 to 255. Every processor has it.
  Format<IntegerProduct> int16;
  /// The filter holds whole numbers, and there is no addend. `first` is the place of the run's first pixel in
  /// the result.
  void (*depthwise)(const PixelRun&, const Levels& x, const float* filter, const Rescaling&, int64_t first);
  /// Takes x - zero for the sums of elements `begin` up to `end`. There are no scales and no bias.
  void (*rescale)(const Levels& x, const Rescaling&, int64_t begin, int64_t end);
  /// round(x / scale) + zero, which saturates. NaN gives 0, as in a cast.
  void (*quantize)(const float* x, float scale, float zero, DType type, uint8_t* y, int64_t count);
  void (*max_pool_uint8)(const Window&, const uint8_t* x, uint8_t* y);
  void (*max_pool_int8)(const Window&, const int8_t* x, int8_t* y);
};

inline constexpr int64_t random_block = 64;

struct Table {
  /// The look-ups take TensorFlow's name for the op, and give null if it has no loop for the type.
  MapFunction (*find_map)(const char* op, DType dtype);
  MapFunction (*find_cast)(DType from, DType to);
  Reduction (*find_reduction)(const char* op, DType dtype);
  /// It fills each row with its own value.
  RowFunction (*find_spread)(DType dtype);
  UpdateFunction (*find_update)(const char* op, DType dtype);
  RealKernels<float> float32;
  RealKernels<double> float64;
  Tuned tuned;
  IntegerKernels integers;
  /// These take the place of the vector unit's where the system grants AMX.
  struct {
    Format<PanelProduct> bfloat16;
    Format<IntegerProduct> int8;
  } amx;
};

}  // namespace gradweave::kernels
