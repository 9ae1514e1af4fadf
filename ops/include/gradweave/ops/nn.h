// The ops of neural networks. Images are [batch, height, width, channels].
#pragma once

#include <gradweave/ops/integers.h>

namespace gradweave {

/// Adds a vector along the last axis.
Output bias_add(const Output& x, const Output& bias, std::string_view name = {});

Output relu(const Output& x, std::string_view name = {});
Output relu6(const Output& x, std::string_view name = {});
Output leaky_relu(const Output& x, double slope = 0.2, std::string_view name = {});
Output elu(const Output& x, std::string_view name = {});
/// The exact form, with erf.
Output gelu(const Output& x, std::string_view name = {});
Output silu(const Output& x, std::string_view name = {});
Output tanh(const Output& x, std::string_view name = {});
Output sigmoid(const Output& x, std::string_view name = {});
Output softplus(const Output& x, std::string_view name = {});
/// Along the last axis.
Output softmax(const Output& logits, std::string_view name = {});
Output log_softmax(const Output& logits, std::string_view name = {});

/// Zeroes each element with probability `rate`, which may be a fed scalar, and scales the others up.
Output dropout(const Output& x, const Operand& rate, std::string_view name = {});

enum class Padding {
  /// The output has ceil(input / stride) places. Where the padding is odd, the extra goes last.
  same,
  /// No padding.
  valid,
};

struct ConvOptions {
  Size2D strides = 1;
  Padding padding = Padding::same;
  Size2D dilations = 1;
  /// For `conv2d`: channels and filters fall into this many groups that do not meet.
  int64_t groups = 1;
};

/// `filter` is [height, width, input channels of one group, output channels].
Output conv2d(const Output& x, const Output& filter, ConvOptions options = {}, std::string_view name = {});
/// Each channel on its own: `filter` is [height, width, channels, multiplier].
Output depthwise_conv2d(const Output& x, const Output& filter, ConvOptions options = {},
                        std::string_view name = {});
/// The transpose of the `conv2d` that takes images of `output_size` to ones like `x`. `filter` is that
/// convolution's: [height, width, output channels, channels of x].
Output conv2d_transpose(const Output& x, const Output& filter, Size2D output_size, ConvOptions options = {},
                        std::string_view name = {});

struct PoolOptions {
  Size2D window = 2;
  /// By default, the window's size.
  std::optional<Size2D> strides = {};
  Padding padding = Padding::same;
};

/// The first of tied elements gets the whole gradient.
Output max_pool(const Output& x, PoolOptions options = {}, std::string_view name = {});
/// Padding does not count towards the mean.
Output avg_pool(const Output& x, PoolOptions options = {}, std::string_view name = {});

struct NormOptions {
  /// Added to the variance.
  double epsilon = 1e-3;
};

struct BatchNormResult {
  Output output;
  /// The batch's statistics for each channel, the variance with Bessel's correction. No gradient flows
  /// through them.
  Output mean;
  Output variance;
};

/// Normalises each channel (the last axis) with the batch's own statistics, as in training.
BatchNormResult batch_norm(const Output& x, const Output& scale, const Output& offset,
                           NormOptions options = {}, std::string_view name = {});
/// Normalises each channel with given statistics, as in inference.
Output batch_norm_with(const Output& x, const Output& scale, const Output& offset, const Output& mean,
                       const Output& variance, NormOptions options = {}, std::string_view name = {});
/// Normalises along the last axis.
Output layer_norm(const Output& x, const Output& scale, const Output& offset, NormOptions options = {},
                  std::string_view name = {});

/// The rows of `table` at `ids`. SGD and Adagrad update only those rows.
Output embedding_lookup(const Output& table, const Output& ids, std::string_view name = {});

struct AttentionOptions {
  /// Each query sees only the keys up to its own place.
  bool causal = false;
  /// Bool, broadcast to [..., queries, keys]: true where a query may see a key. One that sees none gives 0.
  Output mask = {};
};

/// softmax(q k' / sqrt(width)) v, for q [..., queries, width], k [..., keys, width] and v [..., keys, any].
Output attention(const Output& q, const Output& k, const Output& v, const AttentionOptions& options = {},
                 std::string_view name = {});

struct RotaryOptions {
  double max_wavelength = 10000;
};

/// For queries or keys [..., places, width] whose places count from the scalar `first`. Turns each pair of
/// features i and i + width / 2 by the angle place / max_wavelength ^ (2 i / width).
Output rotary_positions(const Output& x, const Operand& first = 0, RotaryOptions options = {},
                        std::string_view name = {});

enum class Interpolation { nearest, bilinear };

struct ResizeOptions {
  Interpolation interpolation = Interpolation::bilinear;
  /// In bilinear shrinking, averages all pixels that a new one covers, as the readers of pictures do.
  bool antialias = false;
};

/// Stretches images to `size`, {height, width}, as `tf.image.resize` does. Only `nearest` takes integers.
Output resize_images(const Output& x, const Integers& size, ResizeOptions options = {},
                     std::string_view name = {});

}  // namespace gradweave
