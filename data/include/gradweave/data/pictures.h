// PNG and JPEG files, and folders of them as data sets. Formats are told by content. Pictures come upright
// by their EXIF orientation, as float32 from 0 to 1.
#pragma once

#include <gradweave/data/dataset.h>

#include <filesystem>

namespace gradweave {

struct PictureOptions {
  /// Resizes to this, bilinearly and with antialiasing. Without, a set's pictures must all have one size.
  int64_t height = 0;
  int64_t width = 0;
  /// 1 is grey and 3 is RGB, with white behind what is transparent. 4 is RGBA.
  int channels = 3;
  /// Keeps the proportions by cutting off two opposite edges, and does not stretch.
  bool crop = false;
  /// A file that announces more is refused before it is decoded.
  int64_t max_pixels = int64_t{1} << 27;

  // The rest is for sets.

  /// Leaves out the files that cannot be read, with a warning. Finding them decodes every file at the start.
  bool skip_broken = false;
  /// Keeps up to this much of the resized pictures in memory, where they mostly take a byte for each value.
  int64_t cache_bytes = int64_t{1} << 28;
  /// How many threads decode. 0 is as many as a session has.
  int threads = 0;
  /// The subfolders that are classes, in the order of their numbers. By default all, sorted by their bytes.
  std::vector<std::string> classes = {};
  /// What stands for class 0, 1 and so on in a mask: greys or palette indices, or colours as 0xRRGGBB.
  /// By default a pixel is its own class number.
  std::vector<int32_t> mask_values = {};
};

/// As [height, width, channels].
Tensor read_picture(const std::filesystem::path& path, const PictureOptions& options = {});

struct PictureSet {
  /// Its batches are decoded from the files on other threads, ahead of their use.
  Dataset data;
  /// [height, width, channels]
  Shape image_shape;
  /// The names of the class numbers. A set with masks has none.
  std::vector<std::string> classes;
  /// The picture of each row.
  std::vector<std::filesystem::path> files;
};

/// `folder` has a subfolder of pictures for each class. The columns are "images" and "labels" (int32).
PictureSet read_picture_folder(const std::filesystem::path& folder, const PictureOptions& options = {});

/// The mask of `pictures/a/b.jpg` is `masks/a/b.png` or `masks/a/b_mask.png`, of the same size. The columns
/// are "images" and "masks": int32 [rows, height, width], resized without mixing classes.
PictureSet read_pictures_with_masks(const std::filesystem::path& pictures, const std::filesystem::path& masks,
                                    const PictureOptions& options = {});

}  // namespace gradweave
