// Images with a border, in which element (pixel, tap) of the patches lies at the sum of two offsets.
#pragma once

#include <algorithm>

#include "support/window.h"

namespace gradweave {

/// How many taps in a row are neighbours in memory.
inline int64_t tap_run(const Convolution& shape) {
  return shape.group_channels() *
         (shape.window.x.dilation == 1 && shape.groups == 1 ? shape.window.x.size : 1);
}

class PaddedImages {
 public:
  explicit PaddedImages(const kernels::Window& window)
      : row_size(checked_product(padded_length(window.x), window.channels)),
        image_size(checked_product(padded_length(window.y), row_size)),
        window_(window) {}

  /// Otherwise the images serve as they are.
  bool has_border() const { return image_size != window_.y.input * window_.x.input * window_.channels; }
  /// How many rows so many rows of the result read.
  int64_t reach(int64_t rows) const { return reach(window_.y, rows); }

  /// For the first `rows` rows of the result of each image.
  Dims pixel_offsets(int64_t images, int64_t rows) const {
    Dims offsets;
    for (int64_t image = 0; image < images; ++image) {
      for (int64_t y = 0; y < rows; ++y) {
        for (int64_t x = 0; x < window_.x.output; ++x)
          offsets.push_back(image * image_size + y * window_.y.stride * row_size +
                            x * window_.x.stride * window_.channels);
      }
    }
    return offsets;
  }

  /// For the first `channels` channels.
  Dims tap_offsets(int64_t channels) const {
    Dims offsets;
    for (int64_t y = 0; y < window_.y.size; ++y) {
      for (int64_t x = 0; x < window_.x.size; ++x) {
        for (int64_t channel = 0; channel < channels; ++channel)
          offsets.push_back(y * window_.y.dilation * row_size + x * window_.x.dilation * window_.channels +
                            channel);
      }
    }
    return offsets;
  }

  /// Makes row `row` of the padded form of `image`.
  template <class T>
  void make_row(const T* image, int64_t row, T border, T* to) const {
    const int64_t source = row - window_.y.padding, length = window_.x.input * window_.channels;
    T* const end = to + row_size;
    if (source >= 0 && source < window_.y.input)
      to = std::copy_n(image + source * length, length,
                       std::fill_n(to, window_.x.padding * window_.channels, border));
    std::fill(to, end, border);
  }

  const int64_t row_size;
  const int64_t image_size;

 private:
  static int64_t reach(const kernels::WindowAxis& axis, int64_t outputs) {
    return (outputs - 1) * axis.stride + (axis.size - 1) * axis.dilation + 1;
  }
  /// As far as the windows reach, and at least the whole image.
  static int64_t padded_length(const kernels::WindowAxis& axis) {
    return std::max(reach(axis, axis.output), axis.padding + axis.input);
  }

  kernels::Window window_;
};

}  // namespace gradweave
