#pragma once

#include <gradweave/core/tensor.h>

namespace gradweave::summary {

/// Throws unless this can be [batch, height, width, 1, 3 or 4 channels] of uint8 or reals.
void check_images(DType dtype, const Shape& shape);

/// [batch, height, width] as the same with one channel; any other rank as it is.
Tensor with_channels(const Tensor& images);

/// Image `index` of a batch as uint8 [height, width, channels], scaled as `summary::image` says. A grey image
/// with NaN or Inf comes back in colour, and so does any grey image if `channels` asks for it.
Tensor to_pixels(const Tensor& images, int64_t index, int64_t channels = 1);

/// All images in the rows of one square grid, as the projector wants them.
Tensor to_sprite_sheet(const Tensor& images);

std::string encode_png(const Tensor& pixels);

}  // namespace gradweave::summary
