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
};

/// Self-attention over [batch, places, features], to the same shape. It holds the Dense layers "query",
/// "key", "value" and "output", whose kernels are Keras's with the heads flattened.
class MultiHeadAttention : public Layer {
 public:
  MultiHeadAttention(int64_t heads, int64_t head_width, MultiHeadAttentionOptions options = {},
                     std::string_view name = {});

  /// `x` attends to `memory`. `mask` is bool [batch or 1, places or 1, memory's places], true where it may.
  Output attend(const Output& x, const Output& memory, const Output& mask = {}) const;

 protected:
  Output apply(const Output& x) const override;

 private:
  Output build(const Output& x, const Output& memory, const Output& mask) const;

  int64_t heads_;
  int64_t head_width_;
  MultiHeadAttentionOptions options_;
};

}  // namespace gradweave
