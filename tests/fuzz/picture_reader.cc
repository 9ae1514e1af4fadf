// PNG and JPEG files.
#include <gradweave/data.h>
#include <png.h>

// It needs <cstdio>, which png.h brings.
#include <jpeglib.h>

#include "readers.h"

namespace fuzz {
namespace {

using namespace std::string_literals;

constexpr int seed_height = 18, seed_width = 21;

std::string sideways_exif() { return "MM\0*\0\0\0\x08\0\1\1\x12\0\3\0\0\0\1\0\6\0\0\0\0\0\0"s; }

std::vector<uint8_t> seed_row(int row) {
  std::vector<uint8_t> samples(8 * seed_width);
  for (size_t index = 0; index < samples.size(); ++index) samples[index] = 7 * index + 3 * row;
  return samples;
}

std::string png_seed(int depth, int type, bool is_interlaced) {
  std::string file, exif = sideways_exif();
  png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, nullptr, nullptr, nullptr);
  png_infop info = png_create_info_struct(png);
  png_set_write_fn(
      png, &file,
      [](png_structp writer, png_bytep bytes, size_t count) {
        static_cast<std::string*>(png_get_io_ptr(writer))->append(reinterpret_cast<char*>(bytes), count);
      },
      [](png_structp) {});
  png_set_IHDR(png, info, seed_width, seed_height, depth, type, is_interlaced, 0, 0);
  const std::vector<uint8_t> colours = seed_row(0);
  if (type == PNG_COLOR_TYPE_PALETTE) {
    png_set_PLTE(png, info, reinterpret_cast<png_const_colorp>(colours.data()), 1 << depth);
    png_set_tRNS(png, info, colours.data(), 2, nullptr);
  }
  png_set_eXIf_1(png, info, exif.size(), reinterpret_cast<png_bytep>(exif.data()));
  png_write_info(png, info);
  const int passes = png_set_interlace_handling(png);
  for (int row = 0; row < passes * seed_height; ++row) png_write_row(png, seed_row(row % seed_height).data());
  png_write_end(png, nullptr);
  png_destroy_write_struct(&png, &info);
  return file;
}

std::string jpeg_seed(J_COLOR_SPACE colours, int channels, bool is_progressive) {
  jpeg_compress_struct jpeg{};
  jpeg_error_mgr errors{};
  jpeg.err = jpeg_std_error(&errors);
  jpeg_create_compress(&jpeg);
  std::string file(1 << 14, '\0');
  auto* buffer = reinterpret_cast<unsigned char*>(file.data());
  unsigned long size = file.size();
  jpeg_mem_dest(&jpeg, &buffer, &size);
  jpeg.image_height = seed_height;
  jpeg.image_width = seed_width;
  jpeg.input_components = channels;
  jpeg.in_color_space = colours;
  jpeg_set_defaults(&jpeg);
  if (is_progressive) jpeg_simple_progression(&jpeg);
  jpeg_start_compress(&jpeg, TRUE);
  const std::string exif = "Exif\0\0"s + sideways_exif();
  jpeg_write_marker(&jpeg, JPEG_APP0 + 1, reinterpret_cast<const JOCTET*>(exif.data()), exif.size());
  for (int row = 0; row < seed_height; ++row) {
    std::vector<uint8_t> samples = seed_row(row);
    JSAMPROW rows = samples.data();
    jpeg_write_scanlines(&jpeg, &rows, 1);
  }
  jpeg_finish_compress(&jpeg);
  jpeg_destroy_compress(&jpeg);
  return file.substr(0, size);
}

Files picture_seeds() {
  return {png_seed(1, PNG_COLOR_TYPE_GRAY, true),
          png_seed(4, PNG_COLOR_TYPE_PALETTE, false),
          png_seed(8, PNG_COLOR_TYPE_RGB, false),
          png_seed(16, PNG_COLOR_TYPE_GRAY_ALPHA, false),
          png_seed(16, PNG_COLOR_TYPE_RGBA, true),
          jpeg_seed(JCS_GRAYSCALE, 1, false),
          jpeg_seed(JCS_RGB, 3, true),
          jpeg_seed(JCS_CMYK, 4, false)};
}

void read_as_picture(std::string_view bytes) {
  for (const char* folder : {"pictures", "masks"}) std::filesystem::create_directories(scratch_path(folder));
  const std::filesystem::path path = scratch_file("pictures/a.png", bytes);
  constexpr int64_t most = 1 << 14;
  const gw::PictureOptions small{.height = 4,
                                 .width = 3,
                                 .channels = 1,
                                 .crop = bytes.size() % 2 == 0,
                                 .max_pixels = most,
                                 .threads = 1};
  for (const gw::PictureOptions& options : {{.channels = 4, .max_pixels = most}, small}) {
    const gw::Tensor picture = gw::read_picture(path, options);
    const auto [darkest, lightest] = std::ranges::minmax(picture.values<float>());
    require(darkest >= 0 && lightest <= 1, "pixels are from 0 to 1");
  }
  scratch_file("masks/a.png", bytes);
  succeeds([&] {
    use(gw::read_pictures_with_masks(scratch_path("pictures"), scratch_path("masks"), small)
            .data.column("masks"));
  });
}

}  // namespace

const Reader picture_reader{"picture", picture_seeds, read_as_picture};

}  // namespace fuzz
