// Layers without variables that resize or augment images, [batch, height, width, channels].
//
// The random ones draw anew for each image, and act in training only. They move no target, so flips, crops
// and rotations are not for a model that learns masks.
#pragma once

#include <gradweave/ops/layer.h>
#include <gradweave/ops/nn.h>

namespace gradweave {

/// `resize_images` as a layer.
class Resizing : public Lambda {
 public:
  explicit Resizing(Size2D size, ResizeOptions options = {}, std::string_view name = {});
};

struct UpSampling2DOptions {
  Interpolation interpolation = Interpolation::nearest;
};

/// Makes images of any size `factor` times as high and as wide.
class UpSampling2D : public Lambda {
 public:
  explicit UpSampling2D(Size2D factor = 2, UpSampling2DOptions options = {}, std::string_view name = {});
};

struct RandomFlipOptions {
  /// Left for right.
  bool horizontal = true;
  bool vertical = false;
};

/// Mirrors each image with a chance of one half, for each direction.
class RandomFlip : public Layer {
 public:
  explicit RandomFlip(RandomFlipOptions options = {}, std::string_view name = {});

 protected:
  Output apply(const Output& x) const override;

 private:
  RandomFlipOptions options_;
};

struct RandomCropOptions {
  /// Pixels of 0 that are added on each side first. A crop of the images' own size then shifts them.
  Size2D padding = 0;
};

/// Cuts `size` out of each image: anywhere in training, and from the middle in inference.
class RandomCrop : public Layer {
 public:
  explicit RandomCrop(Size2D size, RandomCropOptions options = {}, std::string_view name = {});

 protected:
  Output apply(const Output& x) const override;

 private:
  Size2D size_;
  RandomCropOptions options_;
};

/// Turns each image about its middle by up to `turns` either way: 0.05 is 18 degrees. It interpolates
/// bilinearly, and fills the corners with the image's reflection.
class RandomRotation : public Layer {
 public:
  explicit RandomRotation(double turns, std::string_view name = {});

 protected:
  Output apply(const Output& x) const override;

 private:
  double turns_;
};

/// The first three draw a factor from 1 - amount to 1 + amount.
struct RandomColorJitterOptions {
  /// Scales the pixels.
  double brightness = 0;
  /// Scales their distance from the image's mean grey.
  double contrast = 0;
  /// Scales each pixel's distance from its own grey.
  double saturation = 0;
  /// Turns the colours about grey by up to this many turns either way.
  double hue = 0;
};

/// For grey or RGB images on any scale that has black at 0. Nothing is clipped.
class RandomColorJitter : public Layer {
 public:
  explicit RandomColorJitter(RandomColorJitterOptions options, std::string_view name = {});

 protected:
  Output apply(const Output& x) const override;

 private:
  RandomColorJitterOptions options_;
};

}  // namespace gradweave
