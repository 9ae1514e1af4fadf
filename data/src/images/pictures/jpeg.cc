// libjpeg's header needs this one before it.
#include <cstdio>

// And its list of errors needs its header.
#include <jpeglib.h>

#include <jerror.h>

#include "core/fail.h"
#include "images/pictures/decoding.h"

namespace gradweave {
namespace {

/// Each takes a pass over the whole picture, and encoders write about ten.
constexpr int most_scans = 500;

/// The decoder can leave out fine detail, which saves most of its work. Twice the wanted size remains, so
/// that the result is still that of the resizing filter.
int shrink_for(const Decoded& picture, const PictureOptions& options) {
  if (options.height == 0) return 1;
  const auto [rows, columns] = picture.turned(options.height, options.width);
  const auto spare = std::min(picture.stored_height / rows, picture.stored_width / columns) / 2;
  return spare >= 8 ? 8 : spare >= 4 ? 4 : spare >= 2 ? 2 : 1;
}

/// Adobe's programs store how much ink is missing, and others how much there is.
Raster inks_to_rgb(const Raster& inks, bool is_inverted) {
  Raster rgb(inks.height, inks.width, 3, false);
  const auto* from = static_cast<const uint8_t*>(inks.bytes.data());
  auto* to = static_cast<uint8_t*>(rgb.bytes.data());
  const auto light = [&](int ink) { return is_inverted ? from[ink] : 255 - from[ink]; };
  for (int64_t left = inks.height * inks.width; left > 0; --left, from += 4) {
    for (int ink = 0; ink < 3; ++ink) *to++ = (light(ink) * light(3) + 127) / 255;
  }
  return rgb;
}

class JpegReader {
 public:
  JpegReader() {
    jpeg_.err = jpeg_std_error(&errors_);
    jpeg_.client_data = this;
    errors_.error_exit = give_up;
    errors_.emit_message = weigh_warning;
    progress_.progress_monitor = [](j_common_ptr jpeg) {
      if (reinterpret_cast<j_decompress_ptr>(jpeg)->input_scan_number > most_scans) give_up(jpeg);
    };
  }
  JpegReader(const JpegReader&) = delete;
  JpegReader& operator=(const JpegReader&) = delete;
  ~JpegReader() { jpeg_destroy_decompress(&jpeg_); }

  Decoded read(std::string_view bytes, const PictureOptions& options) {
    call([&] {
      jpeg_create_decompress(&jpeg_);
      jpeg_.progress = &progress_;
      jpeg_mem_src(&jpeg_, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
      jpeg_save_markers(&jpeg_, JPEG_APP0 + 1, 0xFFFF);
      jpeg_read_header(&jpeg_, TRUE);
    });
    Decoded picture{{}, jpeg_.image_height, jpeg_.image_width, 1, orientation()};
    check_pixel_count(picture.stored_height, picture.stored_width, options);
    if (jpeg_.out_color_space == JCS_UNKNOWN)
      fail("the JPEG has {} channels, so it is not grey, RGB or CMYK", jpeg_.num_components);
    jpeg_.scale_num = 1;
    jpeg_.scale_denom = shrink_for(picture, options);
    call([&] { jpeg_start_decompress(&jpeg_); });
    // A lossless JPEG does not shrink.
    if (jpeg_.output_height != jpeg_.image_height) picture.shrink = static_cast<int>(jpeg_.scale_denom);

    picture.raster = Raster(jpeg_.output_height, jpeg_.output_width, jpeg_.output_components, false);
    auto* first_row = static_cast<JSAMPLE*>(picture.raster.bytes.data());
    const int64_t row_bytes = picture.raster.width * picture.raster.channels;
    call([&] {
      while (jpeg_.output_scanline < jpeg_.output_height) {
        JSAMPROW row = first_row + jpeg_.output_scanline * row_bytes;
        jpeg_read_scanlines(&jpeg_, &row, 1);
      }
    });
    if (jpeg_.out_color_space == JCS_CMYK)
      picture.raster = inks_to_rgb(picture.raster, jpeg_.saw_Adobe_marker != 0);
    return picture;
  }

 private:
  template <class Calls>
  void call(const Calls& calls) {
    if (gets_through(landing_, calls)) return;
    if (jpeg_.input_scan_number > most_scans) fail("the JPEG has more than {} scans", most_scans);
    if (errors_.msg_code == JWRN_JPEG_EOF) fail("the JPEG is cut short");
    std::array<char, JMSG_LENGTH_MAX> message{};
    errors_.format_message(reinterpret_cast<j_common_ptr>(&jpeg_), message.data());
    fail("the JPEG is damaged, or of a rare kind: {}", message.data());
  }

  int orientation() const {
    constexpr std::string_view exif("Exif\0\0", 6);
    for (jpeg_saved_marker_ptr marker = jpeg_.marker_list; marker; marker = marker->next) {
      const std::string_view content(reinterpret_cast<const char*>(marker->data), marker->data_length);
      if (content.starts_with(exif)) return exif_orientation(content.substr(exif.size()));
    }
    return 1;
  }

  static void give_up(j_common_ptr jpeg) {
    std::longjmp(static_cast<JpegReader*>(jpeg->client_data)->landing_, 1);
  }

  /// After most warnings, libjpeg makes pixels up. These are quirks of cameras and editors, and cost none.
  static void weigh_warning(j_common_ptr jpeg, int level) {
    constexpr std::array harmless{JWRN_EXTRANEOUS_DATA, JWRN_JFIF_MAJOR, JWRN_ADOBE_XFORM,
                                  JWRN_NOT_SEQUENTIAL};
    if (level < 0 && std::ranges::count(harmless, jpeg->err->msg_code) == 0) give_up(jpeg);
  }

  jpeg_decompress_struct jpeg_{};
  jpeg_error_mgr errors_{};
  jpeg_progress_mgr progress_{};
  std::jmp_buf landing_{};
};

}  // namespace

Decoded decode_jpeg(std::string_view bytes, const PictureOptions& options) {
  return JpegReader().read(bytes, options);
}

}  // namespace gradweave
