// From stored pixels to those that were asked for: upright, resized, and with the right channels.
#pragma once

#include "images/pictures/decoding.h"

namespace gradweave {

void check_picture_options(const PictureOptions& options);

/// The result is as deep as the file, and grey if that is, so it is small to keep.
Raster fit_image(const Decoded& picture, const PictureOptions& options);
/// Takes the nearest pixel, and leaves the channels alone.
Raster fit_mask(const Decoded& mask, const PictureOptions& options);

/// Writes a result of `fit_image` with `channels` values for each pixel.
void write_reals(const Raster& image, int channels, float* into);
/// Writes a result of `fit_mask` with a class number for each pixel, as PictureOptions::mask_values says.
void write_classes(const Raster& mask, const std::vector<int32_t>& values, int32_t* into);

}  // namespace gradweave
