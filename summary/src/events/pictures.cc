#include "events/pictures.h"

#include <png.h>

#include <array>
#include <cmath>

#include "core/fail.h"

namespace gradweave::summary {
namespace {

constexpr int64_t longest_side = 1 << 16;
constexpr int64_t longest_sheet_side = 8192;
constexpr std::array<uint8_t, 4> red{255, 0, 0, 255};

bool is_finite(float value) { return std::isfinite(value); }

struct Scaling {
  float factor = 1;
  float offset = 0;
};

/// TensorFlow's rule, down to its float arithmetic and its threshold for an image of zeros.
Scaling scaling_for(std::span<const float> values) {
  float min = 0;
  float largest = 0;
  for (const float value : values) {
    if (!is_finite(value)) continue;
    min = std::min(min, value);
    largest = std::max(largest, std::abs(value));
  }
  const float range = min < 0 ? 127 : 255;
  return {largest < 1e-6F ? 0 : range / largest, min < 0 ? 128.F : 0};
}

}  // namespace

void check_images(DType dtype, const Shape& shape) {
  if (dtype != DType::uint8 && !is_floating(dtype)) fail("images must be uint8 or reals, not {}", dtype);
  if (!shape.has_rank()) return;
  const int64_t channels = shape.rank() == 4 ? shape[3] : 0;
  if (channels != any && channels != 1 && channels != 3 && channels != 4) {
    fail("images must be [batch, height, width, 1, 3 or 4 channels], not {}", shape);
  }
  if (shape[1] == 0 || shape[2] == 0 || std::max(shape[1], shape[2]) > longest_side) {
    fail("an image has 1 to {} pixels a side, but the images are {}", longest_side, shape);
  }
}

Tensor with_channels(const Tensor& images) {
  const Shape& shape = images.shape();
  return shape.rank() == 3 ? images.reshape({shape[0], shape[1], shape[2], 1}) : images;
}

Tensor to_pixels(const Tensor& images, int64_t index, int64_t channels) {
  const Tensor image = images.rows(index, index + 1).cast(DType::float32);
  const std::span<const float> values = image.values<float>();
  const Scaling scaling = images.dtype() == DType::uint8 ? Scaling{} : scaling_for(values);
  const int64_t given = images.shape()[3];
  channels = std::max({channels, given, int64_t{std::ranges::all_of(values, is_finite) ? 1 : 3}});

  Tensor pixels = Tensor::uninitialized(DType::uint8, {images.shape()[1], images.shape()[2], channels});
  uint8_t* out = pixels.values<uint8_t>().data();
  for (size_t start = 0; start < values.size(); start += given) {
    const std::span<const float> pixel = values.subspan(start, given);
    const bool is_good = std::ranges::all_of(pixel, is_finite);
    for (int64_t channel = 0; channel < channels; ++channel) {
      const float scaled = pixel[channel % given] * scaling.factor + scaling.offset;
      *out++ = is_good ? static_cast<uint8_t>(std::min(scaled, 255.F)) : red[channel];
    }
  }
  return pixels;
}

Tensor to_sprite_sheet(const Tensor& images) {
  const int64_t count = images.shape()[0];
  const int64_t height = images.shape()[1];
  const int64_t width = images.shape()[2];
  const int64_t channels = std::max<int64_t>(images.shape()[3], 3);
  const auto cells = static_cast<int64_t>(std::ceil(std::sqrt(static_cast<double>(count))));
  if (cells * std::max(height, width) > longest_sheet_side) {
    fail("sprites of shape {} need a sheet of {} x {} pixels, but the projector takes at most {} a side",
         images.shape(), cells * width, cells * height, longest_sheet_side);
  }

  Tensor sheet(DType::uint8, {cells * height, cells * width, channels});
  const int64_t row_bytes = width * channels;
  for (int64_t index = 0; index < count; ++index) {
    const Tensor pixels = to_pixels(images, index, channels);
    for (int64_t row = 0; row < height; ++row) {
      const int64_t place = (index / cells * height + row) * cells + index % cells;
      std::copy_n(&pixels.values<uint8_t>()[row * row_bytes], row_bytes,
                  &sheet.values<uint8_t>()[place * row_bytes]);
    }
  }
  return sheet;
}

std::string encode_png(const Tensor& pixels) {
  const int64_t channels = pixels.shape()[2];
  png_image image{.version = PNG_IMAGE_VERSION,
                  .width = static_cast<png_uint_32>(pixels.shape()[1]),
                  .height = static_cast<png_uint_32>(pixels.shape()[0]),
                  .format = channels == 1   ? PNG_FORMAT_GRAY
                            : channels == 3 ? PNG_FORMAT_RGB
                                            : PNG_FORMAT_RGBA,
                  .flags = PNG_IMAGE_FLAG_FAST};
  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::string png(size, '\0');
  if (png_image_write_to_memory(&image, png.data(), &size, 0, pixels.data(), 0, nullptr) == 0) {
    fail("cannot make a PNG of shape {}: {}", pixels.shape(), image.message);
  }
  png.resize(size);
  return png;
}

}  // namespace gradweave::summary
