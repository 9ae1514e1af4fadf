// MNIST, and other sets of labelled images that are stored like it.
#pragma once

#include <gradweave/data/dataset.h>

#include <filesystem>

namespace gradweave {

struct ImageSetOptions {
  /// Gives each image as one row of pixels.
  bool flatten = false;
  /// Gives each label as a float32 row of zeros with a single one.
  bool one_hot = false;
};

/// Both parts have the columns "images" (float32) and "labels" (uint8, or int32 for more than 256 classes).
struct ImageSet {
  Dataset train;
  Dataset test;
  /// [height, width, channels], however the batches are shaped. Rows of pixels are taken for square images if
  /// their length allows, and else for images of height 1.
  Shape image_shape;
  /// One more than the largest label.
  int64_t classes = 0;
};

/// Reads one of these:
///  - a folder that holds four IDX files named like MNIST's, itself or in subfolders;
///  - an .npz file with x_train, y_train, x_test and y_test;
///  - a CSV file with a column "label" (without a header, the first), whose last sixth becomes the test set.
///
/// Pixels that are whole numbers up to 255 stay bytes in memory and are scaled to 0..1 in each batch. Other
/// pixels, and a set that holds only 0 and 1, are taken as they are.
ImageSet read_images(const std::filesystem::path& path, const ImageSetOptions& options = {});

}  // namespace gradweave
