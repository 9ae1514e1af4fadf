// The built-in layers. Their variables have the names and shapes of Keras's. The first axis is the batch, and
// images are [batch, height, width, channels].
#pragma once

#include <gradweave/ops/init.h>
#include <gradweave/ops/layer.h>
#include <gradweave/ops/nn.h>
#include <gradweave/ops/recurrent.h>

namespace gradweave {

struct DenseOptions {
  Activation activation = {};
  bool bias = true;
  Initializer initializer = init::glorot_uniform();
};

/// `activation(x * kernel + bias)` along the last axis.
class Dense : public Layer {
 public:
  explicit Dense(int64_t units, DenseOptions options = {}, std::string_view name = {});

 protected:
  Output apply(const Output& x) const override;

 private:
  int64_t units_;
  DenseOptions options_;
};

struct Conv2DOptions {
  Size2D strides = 1;
  /// As for `conv2d`. Keras's default is `valid`.
  Padding padding = Padding::same;
  Size2D dilations = 1;
  Activation activation = {};
  bool bias = true;
  Initializer initializer = init::glorot_uniform();
};

class Conv2D : public Layer {
 public:
  Conv2D(int64_t filters, Size2D window, Conv2DOptions options = {}, std::string_view name = {});

 protected:
  Output apply(const Output& x) const override;

 private:
  int64_t filters_;
  Size2D window_;
  Conv2DOptions options_;
};

/// Enlarges images of any size: `strides` times, and with `valid` padding by the window's overhang too.
class Conv2DTranspose : public Layer {
 public:
  Conv2DTranspose(int64_t filters, Size2D window, Conv2DOptions options = {}, std::string_view name = {});

 protected:
  Output apply(const Output& x) const override;

 private:
  int64_t filters_;
  Size2D window_;
  Conv2DOptions options_;
};

struct DepthwiseConv2DOptions {
  Size2D strides = 1;
  Padding padding = Padding::same;
  Size2D dilations = 1;
  /// How many channels are made of each.
  int64_t depth_multiplier = 1;
  Activation activation = {};
  bool bias = true;
  Initializer initializer = init::glorot_uniform();
};

/// Convolves each channel on its own.
class DepthwiseConv2D : public Layer {
 public:
  explicit DepthwiseConv2D(Size2D window, DepthwiseConv2DOptions options = {}, std::string_view name = {});

 protected:
  Output apply(const Output& x) const override;

 private:
  Size2D window_;
  DepthwiseConv2DOptions options_;
};

/// A depthwise convolution and then one of 1x1, with nothing between them.
class SeparableConv2D : public Layer {
 public:
  SeparableConv2D(int64_t filters, Size2D window, DepthwiseConv2DOptions options = {},
                  std::string_view name = {});

 protected:
  Output apply(const Output& x) const override;

 private:
  int64_t filters_;
  Size2D window_;
  DepthwiseConv2DOptions options_;
};

struct Conv1DOptions {
  int64_t strides = 1;
  Padding padding = Padding::same;
  int64_t dilations = 1;
  /// Puts all of the padding in front, so that no step sees a later one.
  bool causal = false;
  Activation activation = {};
  bool bias = true;
  Initializer initializer = init::glorot_uniform();
};

/// For [batch, steps, features], like the 1-D pools.
class Conv1D : public Layer {
 public:
  Conv1D(int64_t filters, int64_t window, Conv1DOptions options = {}, std::string_view name = {});

 protected:
  Output apply(const Output& x) const override;

 private:
  int64_t filters_;
  int64_t window_;
  Conv1DOptions options_;
};

struct Pool1DOptions {
  int64_t window = 2;
  /// By default, the window's size.
  std::optional<int64_t> strides = {};
  Padding padding = Padding::same;
};

class MaxPool1D : public Lambda {
 public:
  explicit MaxPool1D(Pool1DOptions options = {}, std::string_view name = {});
};

class AvgPool1D : public Lambda {
 public:
  explicit AvgPool1D(Pool1DOptions options = {}, std::string_view name = {});
};

class MaxPool2D : public Lambda {
 public:
  explicit MaxPool2D(PoolOptions options = {}, std::string_view name = {});
};

class AvgPool2D : public Lambda {
 public:
  explicit AvgPool2D(PoolOptions options = {}, std::string_view name = {});
};

/// The mean over all axes between the batch and the channels, for images or sequences.
class GlobalAvgPool : public Lambda {
 public:
  explicit GlobalAvgPool(std::string_view name = {});
};

/// The same with the largest value.
class GlobalMaxPool : public Lambda {
 public:
  explicit GlobalMaxPool(std::string_view name = {});
};

/// To [batch, all the rest].
class Flatten : public Lambda {
 public:
  explicit Flatten(std::string_view name = {});
};

/// To [batch, row_shape...]. One dimension may be `any`.
class Reshape : public Lambda {
 public:
  explicit Reshape(const Shape& row_shape, std::string_view name = {});
};

/// In inference it builds nothing.
class Dropout : public Layer {
 public:
  explicit Dropout(double rate, std::string_view name = {});

 protected:
  Output apply(const Output& x) const override;

 private:
  double rate_;
};

struct BatchNormOptions {
  /// The share of the moving statistics that each step keeps.
  double momentum = 0.99;
  double epsilon = 1e-3;
};

/// Normalises each channel: in training with the batch's statistics, and in inference, or when it is frozen,
/// with `moving_mean` and `moving_variance`. Those are updated by each optimizer step that trains the layer's
/// `gamma`. Until they have had the steps to settle, `fit` also measures them anew after each epoch.
class BatchNorm : public Layer {
 public:
  explicit BatchNorm(BatchNormOptions options = {}, std::string_view name = {});

 protected:
  Output apply(const Output& x) const override;
  /// In training.
  virtual BatchNormResult normalize(const Output& x, const Output& gamma, const Output& beta,
                                    NormOptions options) const {
    return batch_norm(x, gamma, beta, options);
  }

 private:
  BatchNormOptions options_;
};

/// Normalises along the last axis.
class LayerNorm : public Layer {
 public:
  explicit LayerNorm(NormOptions options = {}, std::string_view name = {});

 protected:
  Output apply(const Output& x) const override;

 private:
  NormOptions options_;
};

/// Normalises each of `groups` runs of channels over all places of one example. The batch plays no part.
class GroupNorm : public Layer {
 public:
  explicit GroupNorm(int64_t groups, NormOptions options = {}, std::string_view name = {});

 protected:
  Output apply(const Output& x) const override;

 private:
  int64_t groups_;
  NormOptions options_;
};

struct RMSNormOptions {
  /// Added to the mean square.
  double epsilon = 1e-6;
};

/// Divides by the root of the mean square along the last axis, and multiplies by `scale`.
class RMSNorm : public Layer {
 public:
  explicit RMSNorm(RMSNormOptions options = {}, std::string_view name = {});

 protected:
  Output apply(const Output& x) const override;

 private:
  RMSNormOptions options_;
};

struct EmbeddingLayerOptions {
  Initializer initializer = init::uniform(-0.05, 0.05);
};

/// A vector of `width` for each int32 or int64 id below `count`.
class Embedding : public Layer {
 public:
  Embedding(int64_t count, int64_t width, EmbeddingLayerOptions options = {}, std::string_view name = {});

 protected:
  Output apply(const Output& x) const override;

 private:
  Shape table_shape_;
  EmbeddingLayerOptions options_;
};

struct MultiHeadAttentionOptions {
  /// Each place sees only those up to itself.
  bool causal = false;
  /// Applies `rotary_positions` to the queries and keys, with this wavelength.
  bool rotary = false;
  double max_wavelength = RotaryOptions().max_wavelength;
};

/// Self-attention over [batch, places, features], to the same shape. It holds the Dense layers "query",
/// "key", "value" and "output", whose kernels are Keras's with the heads flattened.
class MultiHeadAttention : public Layer {
 public:
  MultiHeadAttention(int64_t heads, int64_t head_width, MultiHeadAttentionOptions options = {},
                     std::string_view name = {});

  /// `x` attends to `memory`. `mask` is bool [batch or 1, places or 1, memory's places], true where it may.
  Output attend(const Output& x, const Output& memory, const Output& mask = {}) const;

  /// Room for the keys and values of `capacity` places: zeros of shape [batch, 2, heads, capacity,
  /// head_width].
  Output empty_cache(const Graph& graph, const Operand& batch, const Operand& capacity,
                     DType dtype = DType::float32) const;

  struct Cached {
    Output output;
    /// The given cache, with the keys and values of `x` written into it.
    Output cache;
  };
  /// What a causal layer gives for the places from the integer scalar `first` on, if `x` holds only those and
  /// `cache` has seen the earlier ones. A place beyond the cache's capacity fails the run.
  Cached attend_cached(const Output& x, const Output& cache, const Operand& first) const;

 protected:
  Output apply(const Output& x) const override;

 private:
  Output build(const Output& x, const Output& memory, const Output& mask) const;
  Output to_heads(const Output& x, std::string_view name, const Operand& first) const;
  Output from_heads(const Output& mixed, const Output& x) const;

  int64_t heads_;
  int64_t head_width_;
  MultiHeadAttentionOptions options_;
};

}  // namespace gradweave
