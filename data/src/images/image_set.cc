#include <gradweave/data/csv.h>
#include <gradweave/data/files.h>
#include <gradweave/data/images.h>

#include <cmath>

#include "core/fail.h"
#include "images/idx_search.h"
#include "io/byte_stream.h"
#include "text/text.h"

namespace gradweave {
namespace {

namespace fs = std::filesystem;

/// A larger label is a damaged file, and a model with that many outputs would exhaust the memory.
constexpr double label_limit = 1e6;

struct Part {
  Tensor images;
  Tensor labels;
};

struct Parts {
  Part train;
  Part test;
};

Part read_idx_part(const fs::path& folder, std::string_view part) {
  const fs::path image_file = find_idx_file(folder, part, "images");
  Tensor labels = read_idx(find_idx_file(folder, part, "labels"));
  // QMNIST has a row of facts for each image, of which the class is the first.
  if (labels.shape().rank() == 2 && labels.size() > 0) {
    const std::vector<double> facts = labels.to_vector<double>();
    if (labels.shape()[1] > 1 && std::ranges::max(facts) <= 1)
      fail("'{}': the {} labels are one-hot; save class numbers instead", folder.string(), part);
    std::vector<double> first;
    for (size_t at = 0; at < facts.size(); at += labels.shape()[1]) first.push_back(facts[at]);
    labels = Tensor::of({first.size()}, first);
  }
  return {read_idx(image_file), labels};
}

Parts read_npz_parts(const fs::path& path) {
  const std::map<std::string, Tensor> arrays = read_npz(path);
  const auto array = [&](std::string_view wanted) {
    std::vector<std::string> names;
    for (const auto& [name, values] : arrays) {
      if (lower_case(name) == wanted) return values;
      names.push_back(name);
    }
    fail("'{}' has no array '{}'; it has {}", path.string(), wanted, excerpts(names));
  };
  return {{array("x_train"), array("y_train")}, {array("x_test"), array("y_test")}};
}

/// Pixels are numbered ("pixel7", "3x4"), unlike an id or a remark. pandas calls a stray index "Unnamed: 0".
std::vector<std::string> pixel_columns(std::vector<std::string> names, const fs::path& path) {
  const auto others = std::stable_partition(names.begin(), names.end(), [](const std::string& name) {
    return is_digit(name.back()) && !name.starts_with("Unnamed");
  });
  if (others == names.begin() || others == names.end()) return names;
  warn(fmt::format("'{}': leaving out the columns that are not numbered like pixels: {}", path.string(),
                   excerpts({others, names.end()})));
  names.erase(others, names.end());
  return names;
}

Parts read_csv_parts(const fs::path& path) {
  const Table table = read_csv(path);
  const std::string label = !table.has_header()                                   ? "0"
                            : !table.contains("label") && table.contains("class") ? "class"
                                                                                  : "label";
  const Tensor labels = table.column(label, DType::int32);
  const std::vector<std::string> pixels = pixel_columns(table.names_except({label}), path);
  if (!table.has_header() && std::ranges::count(labels.values<int32_t>(), 0) == labels.size()) {
    fail("'{}': every label is 0. Without a header, the labels must be the first column", path.string());
  }
  Tensor images;
  try {
    images = table.columns(pixels, DType::uint8);
  } catch (const Error&) {
    // Not bytes, then. A cell that is no number at all fails again here.
    images = table.columns(pixels);
  }
  const int64_t end = table.size(), cut = end - end / 6;
  return {{images.rows(0, cut), labels.rows(0, cut)}, {images.rows(cut, end), labels.rows(cut, end)}};
}

Parts read_parts(const fs::path& path) {
  std::error_code ignored;
  if (fs::is_directory(path, ignored)) return {read_idx_part(path, "train"), read_idx_part(path, "test")};
  const ByteStream stream(path);
  if (stream.head().starts_with("PK")) return read_npz_parts(path);
  stream.reject_if_foreign("a folder of IDX files, an .npz file or a CSV file");
  return read_csv_parts(path);
}

/// PyTorch's order, [count, channels, height, width].
bool has_channels_first(const Shape& images) { return images.rank() == 4 && images[1] <= 3 && images[3] > 4; }

Shape shape_of_image(const Shape& images) {
  if (has_channels_first(images)) return {images[2], images[3], images[1]};
  if (images.rank() > 2) return {images[1], images[2], images.rank() == 4 ? images[3] : 1};
  const int64_t side = std::llround(std::sqrt(images[1]));
  return side * side == images[1] ? Shape{side, side, 1} : Shape{1, images[1], 1};
}

/// Checks one part, and returns its largest label.
int64_t check(const Part& part, const std::string& name) {
  const Shape& shape = part.images.shape();
  if (shape.rank() < 2 || shape.rank() > 4 || shape.size() == 0) {
    fail("{} images have the shape {}, which is not that of one or more images", name, shape);
  }
  if (has_channels_first(shape) && shape[1] > 1) {
    fail("{} images have the shape {}; transpose them so that the channels come last", name, shape);
  }
  if (part.labels.shape() != Shape{shape[0]} && part.labels.shape() != Shape{shape[0], 1}) {
    fail("{} set has {} images, but labels of shape {}", name, shape[0], part.labels.shape());
  }
  const std::vector<double> labels = part.labels.to_vector<double>();
  for (size_t row = 0; row < labels.size(); ++row) {
    if (!(labels[row] >= 0 && labels[row] < label_limit) || labels[row] != std::floor(labels[row])) {
      fail("{} label {} is {}, which is not a class number", name, row, labels[row]);
    }
  }
  return static_cast<int64_t>(std::ranges::max(labels));
}

/// Whether the pixels are bytes, in whichever type they are stored. Zeros and ones alone are scaled already.
bool holds_bytes(const Tensor& images, const std::string& name) {
  if (images.dtype() == DType::uint8)
    return std::ranges::any_of(images.values<uint8_t>(), [](uint8_t pixel) { return pixel > 1; });
  const Tensor reals = images.cast(DType::float32);
  bool all_bytes = true;
  float largest = 0;
  for (const float pixel : reals.values<float>()) {
    if (!std::isfinite(pixel)) fail("{} images hold the value {}", name, pixel);
    all_bytes &= pixel >= 0 && pixel <= 255 && pixel == std::floor(pixel);
    largest = std::max(largest, pixel);
  }
  if (!all_bytes && largest > 100) {
    warn(fmt::format(
        "{} images reach {}, but are not scaled, since not all pixels are whole numbers from 0 to 255", name,
        largest));
  }
  return all_bytes && largest > 1;
}

}  // namespace

ImageSet read_images(const fs::path& path, const ImageSetOptions& options) {
  const Parts parts = read_parts(path);
  const std::string train = fmt::format("'{}': the training", path.string());
  const std::string test = fmt::format("'{}': the test", path.string());
  ImageSet set;
  set.classes = check(parts.train, train) + 1;
  set.classes = std::max(set.classes, check(parts.test, test) + 1);
  set.image_shape = shape_of_image(parts.train.images.shape());
  if (const Shape other = shape_of_image(parts.test.images.shape()); other != set.image_shape) {
    fail("{} images are {}, but the test images are {}", train, set.image_shape, other);
  }
  const bool in_train = holds_bytes(parts.train.images, train),
             in_test = holds_bytes(parts.test.images, test);
  const bool bytes = in_train || in_test;
  if (in_train != in_test && (in_train ? parts.test : parts.train).images.dtype() != DType::uint8) {
    fail("{} images and the test images differ in scale: only one part holds bytes from 0 to 255", train);
  }

  const auto to_dataset = [&](const Part& part) {
    const Shape& image = set.image_shape;
    const Shape shape = options.flatten ? Shape{any, image.size()} : Shape{any, image[0], image[1], image[2]};
    Dataset data{
        {"images", part.images.cast(bytes ? DType::uint8 : DType::float32).reshape(shape)},
        {"labels", part.labels.cast(set.classes > 256 ? DType::int32 : DType::uint8).reshape({any})}};
    if (bytes) data = data.scale("images", 1.0 / 255);
    return options.one_hot ? data.one_hot("labels", set.classes) : data;
  };
  set.train = to_dataset(parts.train);
  set.test = to_dataset(parts.test);
  return set;
}

}  // namespace gradweave
