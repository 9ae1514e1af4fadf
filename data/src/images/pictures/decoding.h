// From a file to its pixels as they are stored.
#pragma once

#include <gradweave/data/pictures.h>

#include <csetjmp>

namespace gradweave {

/// Rows of pixels with 1 to 4 channels: grey or RGB, and then perhaps alpha.
struct Raster {
  Raster() = default;
  Raster(int64_t height, int64_t width, int channels, bool is_deep);

  /// Calls `action` with a pointer to the samples, which are uint16_t or uint8_t.
  template <class Action>
  void with_samples(const Action& action) const {
    void* data = Tensor(bytes).data();
    is_deep ? action(static_cast<uint16_t*>(data)) : action(static_cast<uint8_t*>(data));
  }

  int64_t height = 0;
  int64_t width = 0;
  int channels = 0;
  bool is_deep = false;
  Tensor bytes;
};

struct Decoded {
  /// May be smaller than the picture in the file, by the factor `shrink`.
  Raster raster;
  int64_t stored_height = 0;
  int64_t stored_width = 0;
  int shrink = 1;
  /// EXIF's number, from 1 to 8.
  int orientation = 1;

  /// Whether the stored rows are the upright picture's columns.
  bool is_sideways() const { return orientation > 4; }
  /// Turns a stored height and width into the upright ones, or the other way round.
  std::pair<int64_t, int64_t> turned(int64_t height, int64_t width) const {
    return is_sideways() ? std::pair(width, height) : std::pair(height, width);
  }
  std::pair<int64_t, int64_t> upright_size() const { return turned(stored_height, stored_width); }
};

/// A mask's samples are numbers, so a palette is not looked up and few bits are not scaled.
enum class PictureUse { image, mask };

/// Every error names the file.
Decoded decode_picture(const std::filesystem::path& path, PictureUse use, const PictureOptions& options);

/// Whether the content or the name says so, be it of a format that cannot be read.
bool is_meant_as_picture(const std::filesystem::path& path);

// For the decoders, whose messages do not name the file.

Decoded decode_png(std::string_view bytes, PictureUse use, const PictureOptions& options);
Decoded decode_jpeg(std::string_view bytes, const PictureOptions& options);
void check_pixel_count(int64_t height, int64_t width, const PictureOptions& options);
/// From a TIFF structure. It is 1, for upright, unless that says something else.
int exif_orientation(std::string_view tiff);

/// Whether `calls` to a C library got through without its jump to `landing`. Nothing in them may need
/// destroying.
template <class Calls>
[[gnu::noinline]] bool gets_through(std::jmp_buf& landing, const Calls& calls) {
  if (setjmp(landing) != 0) return false;
  calls();
  return true;
}

}  // namespace gradweave
