#include <png.h>

#include <bit>
#include <cstdio>

#include "core/fail.h"
#include "images/pictures/decoding.h"

namespace gradweave {
namespace {

class PngReader {
 public:
  explicit PngReader(std::string_view bytes) : rest_(bytes) {}
  PngReader(const PngReader&) = delete;
  PngReader& operator=(const PngReader&) = delete;
  ~PngReader() { png_destroy_read_struct(&png_, &info_, nullptr); }

  Decoded read(PictureUse use, const PictureOptions& options) {
    call([&] {
      png_ =
          png_create_read_struct(PNG_LIBPNG_VER_STRING, this, give_up, [](png_structp, png_const_charp) {});
      info_ = png_create_info_struct(png_);
    });
    if (!info_) throw std::bad_alloc();
    call([&] {
      png_set_read_fn(png_, this, take_bytes);
      // Text and colour profiles are not used, and may unpack to any size.
      png_set_keep_unknown_chunks(png_, PNG_HANDLE_CHUNK_NEVER, nullptr, -1);
      png_set_keep_unknown_chunks(png_, PNG_HANDLE_CHUNK_AS_DEFAULT,
                                  reinterpret_cast<png_const_bytep>("eXIf"), 1);
      png_read_info(png_, info_);
    });
    const int64_t height = png_get_image_height(png_, info_), width = png_get_image_width(png_, info_);
    check_pixel_count(height, width, options);

    int passes = 0;
    call([&] {
      use == PictureUse::mask ? png_set_packing(png_) : png_set_expand(png_);
      if (std::endian::native == std::endian::little) png_set_swap(png_);
      passes = png_set_interlace_handling(png_);
      png_read_update_info(png_, info_);
    });
    Raster raster(height, width, png_get_channels(png_, info_), png_get_bit_depth(png_, info_) == 16);
    auto* first_row = static_cast<png_bytep>(raster.bytes.data());
    const int64_t row_bytes = raster.bytes.size() / height;
    png_uint_32 exif_size = 0;
    png_bytep exif = nullptr;
    call([&] {
      for (int64_t row = 0; row < passes * height; ++row)
        png_read_row(png_, first_row + row % height * row_bytes, nullptr);
      png_read_end(png_, info_);
      png_get_eXIf_1(png_, info_, &exif_size, &exif);
    });
    return {raster, height, width, 1, exif_orientation({reinterpret_cast<const char*>(exif), exif_size})};
  }

 private:
  template <class Calls>
  void call(const Calls& calls) {
    if (gets_through(landing_, calls)) return;
    if (is_cut_short_) fail("the PNG is cut short");
    fail("the PNG is damaged: {}", static_cast<const char*>(message_));
  }

  static void give_up(png_structp png, png_const_charp message) {
    PngReader& self = *static_cast<PngReader*>(png_get_error_ptr(png));
    std::snprintf(self.message_, sizeof(self.message_), "%s", message);
    std::longjmp(self.landing_, 1);
  }

  static void take_bytes(png_structp png, png_bytep into, size_t count) {
    PngReader& self = *static_cast<PngReader*>(png_get_io_ptr(png));
    self.is_cut_short_ = count > self.rest_.size();
    if (self.is_cut_short_) png_error(png, "");
    self.rest_.remove_prefix(self.rest_.copy(reinterpret_cast<char*>(into), count));
  }

  std::string_view rest_;
  png_structp png_ = nullptr;
  png_infop info_ = nullptr;
  std::jmp_buf landing_{};
  char message_[200]{};
  bool is_cut_short_ = false;
};

}  // namespace

Decoded decode_png(std::string_view bytes, PictureUse use, const PictureOptions& options) {
  return PngReader(bytes).read(use, options);
}

}  // namespace gradweave
