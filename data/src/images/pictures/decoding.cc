#include "images/pictures/decoding.h"

#include "core/fail.h"
#include "formats/arrays.h"
#include "text/text.h"

namespace gradweave {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view png = "PNG", jpeg = "JPEG";
constexpr size_t signature_bytes = 16;

std::string_view picture_format(std::string_view head) {
  struct Signature {
    size_t offset;
    std::string_view bytes;
    std::string_view format;
  };
  constexpr Signature signatures[] = {
      {0, "\x89PNG", png},     {0, "\xFF\xD8\xFF", jpeg}, {0, "GIF8", "GIF"},     {8, "WEBP", "WebP"},
      {0, "II*\0"sv, "TIFF"},  {0, "MM\0*"sv, "TIFF"},    {4, "ftyphei", "HEIC"}, {4, "ftypmif1", "HEIC"},
      {4, "ftypavif", "AVIF"}, {4, "jP  ", "JPEG 2000"},  {4, "JXL ", "JPEG XL"},
  };
  for (const auto& [offset, bytes, format] : signatures) {
    if (head.size() > offset && head.substr(offset).starts_with(bytes)) return format;
  }
  // Text may begin with these letters too, but has no zeros.
  return head.starts_with("BM") && head.find('\0') != std::string_view::npos ? "BMP" : "";
}

std::string head_of(const InputFile& file) {
  return file.read(0, std::min<uint64_t>(file.size(), signature_bytes));
}

}  // namespace

Raster::Raster(int64_t height, int64_t width, int channels, bool is_deep)
    : height(height),
      width(width),
      channels(channels),
      is_deep(is_deep),
      bytes(Tensor::uninitialized(DType::uint8, {height, width, channels * (is_deep ? 2 : 1)})) {}

bool is_meant_as_picture(const std::filesystem::path& path) {
  constexpr std::array endings{".png"sv, ".jpg"sv, ".jpeg"sv, ".jpe"sv, ".jfif"sv};
  if (std::ranges::count(endings, lower_case(path.extension().string())) > 0) return true;
  std::error_code ignored;
  return std::filesystem::is_regular_file(path, ignored) && !picture_format(head_of(InputFile(path))).empty();
}

Decoded decode_picture(const std::filesystem::path& path, PictureUse use, const PictureOptions& options) {
  const InputFile file(path);
  const std::string_view format = picture_format(head_of(file));
  if (format.empty()) ByteStream(path).reject("a PNG or JPEG picture");
  if (format != png && format != jpeg)
    fail("'{}' is a picture in the format {}; convert it to PNG or JPEG", path.string(), format);
  if (format == jpeg && use == PictureUse::mask)
    fail("the mask '{}' is a JPEG, which blurs class numbers; save masks as PNG", path.string());
  const std::string bytes = read_file(path);
  try {
    return format == png ? decode_png(bytes, use, options) : decode_jpeg(bytes, options);
  } catch (const Error& error) {
    fail("'{}': {}", path.string(), error.reason());
  }
}

void check_pixel_count(int64_t height, int64_t width, const PictureOptions& options) {
  if (height * width <= options.max_pixels) return;
  fail("it has {} x {} pixels, which is more than max_pixels, {}", height, width, options.max_pixels);
}

// "II" or "MM" for the byte order, 42, and the offset of a directory. That is a count, and then entries of a
// tag (2 bytes), a type (2), a count (4) and a value (4).
int exif_orientation(std::string_view tiff) {
  if (!tiff.starts_with("MM") && !tiff.starts_with("II")) return 1;
  const std::endian order = tiff[0] == 'M' ? std::endian::big : std::endian::little;
  const auto number = [&](uint64_t offset, uint64_t bytes) {
    return offset + bytes <= tiff.size() ? unsigned_from(tiff.substr(offset, bytes), order) : 0;
  };
  constexpr uint64_t orientation_tag = 0x112, long_type = 4, entry_bytes = 12;
  const uint64_t directory = number(4, 4), end = directory + 2 + number(directory, 2) * entry_bytes;
  for (uint64_t entry = directory + 2; entry < std::min<uint64_t>(end, tiff.size()); entry += entry_bytes) {
    if (number(entry, 2) != orientation_tag) continue;
    const uint64_t value = number(entry + 8, number(entry + 2, 2) == long_type ? 4 : 2);
    return value >= 1 && value <= 8 ? static_cast<int>(value) : 1;
  }
  return 1;
}

}  // namespace gradweave
