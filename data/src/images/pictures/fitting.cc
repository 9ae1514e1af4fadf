#include "images/pictures/fitting.h"

#include <cmath>
#include <limits>

#include "core/fail.h"

namespace gradweave {
namespace {

/// Far beyond any network's input, and far from overflow.
constexpr int64_t longest_picture_side = 1 << 20;

/// Where the new pixels lie along one axis of a raster, whose pixel i covers i to i + 1.
struct Spacing {
  int64_t count;
  double start;
  double step;

  double centre(int64_t pixel) const { return start + (static_cast<double>(pixel) + 0.5) * step; }
};

/// For the stored rows and columns, before they are turned.
std::pair<Spacing, Spacing> spacings(const Decoded& picture, const PictureOptions& options) {
  const auto [rows, columns] = picture.turned(options.height, options.width);
  const double height = static_cast<double>(picture.stored_height) / picture.shrink;
  const double width = static_cast<double>(picture.stored_width) / picture.shrink;
  double down = height / static_cast<double>(rows), across = width / static_cast<double>(columns);
  if (options.crop) down = across = std::min(down, across);
  return {{rows, (height - down * static_cast<double>(rows)) / 2, down},
          {columns, (width - across * static_cast<double>(columns)) / 2, across}};
}

/// The old pixels that a new one is made of: a triangle that is as wide as two new pixels, or two old ones.
struct Taps {
  Taps(const Spacing& spacing, int64_t length) {
    const double radius = std::max(spacing.step, 1.0);
    for (int64_t pixel = 0; pixel < spacing.count; ++pixel) {
      const double place = spacing.centre(pixel) - 0.5;
      const auto first = std::max<int64_t>(static_cast<int64_t>(std::floor(place - radius)) + 1, 0);
      const auto end = std::min(static_cast<int64_t>(std::ceil(place + radius)), length);
      const auto weight = [&](int64_t old) {
        return 1 - std::abs(static_cast<double>(old) - place) / radius;
      };
      double total = 0;
      for (int64_t old = first; old < end; ++old) total += weight(old);
      for (int64_t old = first; old < end; ++old) weights.push_back(static_cast<float>(weight(old) / total));
      firsts.push_back(first);
      ends.push_back(weights.size());
    }
  }

  std::span<const float> of(int64_t pixel) const {
    return std::span(weights).subspan(ends[pixel], ends[pixel + 1] - ends[pixel]);
  }

  std::vector<int64_t> firsts;
  std::vector<size_t> ends{0};
  std::vector<float> weights;
};

template <int Channels, class Sample>
void resample_row(const float* row, const Taps& columns, Sample* into) {
  for (int64_t column = 0; column < std::ssize(columns.firsts); ++column) {
    const float* pixel = row + columns.firsts[column] * Channels;
    std::array<float, Channels> sums{};
    for (const float weight : columns.of(column)) {
#pragma GCC unroll 4
      for (float& sum : sums) sum += weight * *pixel++;
    }
    // No sum is negative, so this rounds. Over very many taps, one may drift past the largest sample.
    for (const float sum : sums)
      *into++ = static_cast<Sample>(std::min<float>(sum + 0.5F, std::numeric_limits<Sample>::max()));
  }
}

/// Rows are mixed first: that reads every old pixel, and does so in whole vectors.
Raster resampled(const Raster& from, const Spacing& down, const Spacing& across) {
  Raster to(down.count, across.count, from.channels, from.is_deep);
  const Taps rows(down, from.height), columns(across, from.width);
  const int64_t length = from.width * from.channels;
  std::vector<float> mixed(length);
  from.with_samples([&]<class Sample>(Sample* samples) {
    constexpr std::array resamplers{resample_row<1, Sample>, resample_row<2, Sample>, resample_row<3, Sample>,
                                    resample_row<4, Sample>};
    for (int64_t row = 0; row < to.height; ++row) {
      std::ranges::fill(mixed, 0);
      float* sums = mixed.data();
      const Sample* old = samples + rows.firsts[row] * length;
      for (const float weight : rows.of(row)) {
#pragma omp simd
        for (int64_t index = 0; index < length; ++index)
          sums[index] += weight * static_cast<float>(old[index]);
        old += length;
      }
      resamplers[to.channels - 1](sums, columns,
                                  static_cast<Sample*>(to.bytes.data()) + row * to.width * to.channels);
    }
  });
  return to;
}

/// Pixel (row, column) of the result is pixel number `source(row, column)` of `from`.
template <class Source>
Raster rearranged(const Raster& from, int64_t height, int64_t width, const Source& source) {
  Raster to(height, width, from.channels, from.is_deep);
  from.with_samples([&]<class Sample>(Sample* samples) {
    auto* into = static_cast<Sample*>(to.bytes.data());
    for (int64_t row = 0; row < height; ++row) {
      for (int64_t column = 0; column < width; ++column)
        into = std::copy_n(samples + source(row, column) * from.channels, from.channels, into);
    }
  });
  return to;
}

Raster upright(const Raster& from, const Decoded& picture) {
  const int turn = picture.orientation;
  if (turn == 1) return from;
  const bool reverses_rows = turn == 3 || turn == 4 || turn == 6 || turn == 7;
  const bool reverses_columns = turn == 2 || turn == 3 || turn == 7 || turn == 8;
  const auto [height, width] = picture.turned(from.height, from.width);
  const bool is_sideways = picture.is_sideways();
  return rearranged(from, height, width, [&](int64_t row, int64_t column) {
    if (is_sideways) std::swap(row, column);
    return (reverses_rows ? from.height - 1 - row : row) * from.width +
           (reverses_columns ? from.width - 1 - column : column);
  });
}

/// Without the alpha and the colours that `channels` has no room for.
Raster narrowed(const Raster& from, int channels) {
  const bool has_alpha = from.channels % 2 == 0;
  const int colours = from.channels - has_alpha;
  if (channels == 4 || (!has_alpha && colours <= channels)) return from;
  Raster to(from.height, from.width, std::min(colours, channels), from.is_deep);
  from.with_samples([&]<class Sample>(Sample* pixel) {
    constexpr uint32_t white = std::numeric_limits<Sample>::max();
    auto* into = static_cast<Sample*>(to.bytes.data());
    for (int64_t left = from.height * from.width; left > 0; --left, pixel += from.channels) {
      const uint32_t alpha = has_alpha ? pixel[colours] : white;
      for (int channel = 0; channel < to.channels; ++channel) {
        const uint32_t value = to.channels == colours
                                   ? pixel[channel]
                                   : (299 * pixel[0] + 587 * pixel[1] + 114 * pixel[2] + 500) / 1000;
        *into++ = (value * alpha + white * (white - alpha) + white / 2) / white;
      }
    }
  });
  return to;
}

bool has_wanted_size(const Decoded& picture, const PictureOptions& options) {
  return options.height == 0 || picture.upright_size() == std::pair(options.height, options.width);
}

}  // namespace

void check_picture_options(const PictureOptions& options) {
  const auto [least, most] = std::minmax(options.height, options.width);
  if ((least != 0 || most != 0) && (least < 1 || most > longest_picture_side)) {
    fail("pictures need both a height and a width from 1 to {}, or neither, not {} and {}",
         longest_picture_side, options.height, options.width);
  }
  if (options.crop && options.height == 0) fail("to crop pictures, give a height and a width");
  if (options.channels != 1 && options.channels != 3 && options.channels != 4)
    fail("pictures have 1, 3 or 4 channels, not {}", options.channels);
  if (options.threads < 0) fail("pictures cannot be decoded on {} threads", options.threads);
}

Raster fit_image(const Decoded& picture, const PictureOptions& options) {
  const Raster raster = narrowed(picture.raster, options.channels);
  if (has_wanted_size(picture, options)) return upright(raster, picture);
  const auto [down, across] = spacings(picture, options);
  return upright(resampled(raster, down, across), picture);
}

Raster fit_mask(const Decoded& mask, const PictureOptions& options) {
  const Raster& from = mask.raster;
  if (has_wanted_size(mask, options)) return upright(from, mask);
  const std::pair<Spacing, Spacing> axes = spacings(mask, options);
  const auto nearest = [&](int64_t row, int64_t column) {
    return static_cast<int64_t>(axes.first.centre(row)) * from.width +
           static_cast<int64_t>(axes.second.centre(column));
  };
  return upright(rearranged(from, axes.first.count, axes.second.count, nearest), mask);
}

void write_reals(const Raster& image, int channels, float* into) {
  image.with_samples([&]<class Sample>(Sample* samples) {
    constexpr float white = std::numeric_limits<Sample>::max();
    const int64_t pixels = image.height * image.width;
    if (image.channels == channels) {
#pragma omp simd
      for (int64_t index = 0; index < pixels * channels; ++index) into[index] = samples[index] / white;
      return;
    }
    const int step = image.channels < 3 ? 0 : 1;
    for (int64_t pixel = 0; pixel < pixels; ++pixel, samples += image.channels) {
      for (int colour = 0; colour < 3; ++colour) *into++ = samples[colour * step] / white;
      if (channels == 4) *into++ = image.channels == 2 ? samples[1] / white : 1;
    }
  });
}

namespace {

template <class Sample>
bool is_drawn_in_alpha(std::span<const Sample> samples, size_t channels) {
  bool alpha_varies = false;
  for (size_t place = channels; channels % 2 == 0 && place < samples.size(); ++place) {
    if (samples[place] == samples[place - channels]) continue;
    if ((place + 1) % channels != 0) return false;
    alpha_varies = true;
  }
  return alpha_varies;
}

}  // namespace

void write_classes(const Raster& mask, const std::vector<int32_t>& values, int32_t* into) {
  const bool has_colours = mask.channels >= 3;
  const auto place_of = [&](int32_t value) { return std::ranges::find(values, value) - values.begin(); };
  mask.with_samples([&]<class Sample>(Sample* pixel) {
    constexpr int low_bits = 8 * (sizeof(Sample) - 1);
    const bool lists_greys = values.empty() || std::ranges::max(values) <= std::numeric_limits<Sample>::max();
    if (is_drawn_in_alpha(std::span<const Sample>(pixel, mask.height * mask.width * mask.channels),
                          mask.channels))
      fail("it has one colour, and only its transparency varies; save it on an opaque background");
    for (int64_t left = mask.height * mask.width; left > 0; --left, pixel += mask.channels) {
      const bool is_grey = !has_colours || (lists_greys && pixel[0] == pixel[1] && pixel[0] == pixel[2]);
      if (is_grey && values.empty()) {
        *into++ = pixel[0];
        continue;
      }
      const int32_t colour =
          has_colours ? pixel[0] >> low_bits << 16 | pixel[1] >> low_bits << 8 | pixel[2] >> low_bits
                      : pixel[0];
      int64_t place = place_of(colour);
      if (place == std::ssize(values) && is_grey) place = place_of(pixel[0]);
      if (place == std::ssize(values) && is_grey)
        fail("it holds {}, which mask_values does not list", +pixel[0]);
      if (place == std::ssize(values))
        fail("it holds the colour 0x{:06X}, which mask_values does not list", colour);
      *into++ = static_cast<int32_t>(place);
    }
  });
}

Tensor read_picture(const std::filesystem::path& path, const PictureOptions& options) {
  check_picture_options(options);
  const Raster image = fit_image(decode_picture(path, PictureUse::image, options), options);
  Tensor reals = Tensor::uninitialized(DType::float32, {image.height, image.width, options.channels});
  write_reals(image, options.channels, reals.values<float>().data());
  return reals;
}

}  // namespace gradweave
