// The layers that resize and augment images.
#include <gradweave/ops.h>
#include <gradweave/ops/image_layers.h>

#include <numbers>

#include "layers/layer_checks.h"

namespace gradweave {
namespace {

constexpr double full_turn = 2 * std::numbers::pi;

Size2D positive_size(Size2D size, std::string_view layer) {
  positive(std::min(size.height, size.width), layer, "rows and columns");
  return size;
}

void check_amount(double amount, double most, std::string_view layer, std::string_view what) {
  if (!(amount >= 0 && amount <= most)) fail("{} needs {} from 0 to {}, not {}", layer, what, most, amount);
}

void require_real_images(const Output& x) {
  require_input(x.shape().rank() == 4 && is_floating(x.dtype()), x,
                "real images of shape [batch, height, width, channels]");
}

Output upsample(const Output& x, Size2D factor, Interpolation interpolation) {
  require_images(x);
  const Output height = dim(x, 1) * factor.height, width = dim(x, 2) * factor.width;
  if (interpolation != Interpolation::nearest) return resize_images(x, {height, width}, {interpolation});
  // Its gradient is a sum, which is much faster than that of a look-up.
  const Output pixels = reshape(x, {-1, 1, dim(x, 2), 1, dim(x, 3)});
  return reshape(tile(pixels, {1, factor.height, 1, factor.width, 1}), {dim(x, 0), height, width, dim(x, 3)});
}

/// A number from `low` to `high` for each image, as [batch, 1, 1, 1].
Output draw_for_each(const Output& x, double low, double high, std::string_view name) {
  const DType dtype = is_floating(x.dtype()) ? x.dtype() : DType::float32;
  return random_uniform(x.graph(), {dim(x, 0), 1, 1, 1}, {low, high, dtype}, name);
}

/// 0 up to `count` along one axis of four.
Output places_along(const Graph& graph, int axis, const Operand& count) {
  std::vector<int64_t> dims(4, 1);
  dims[axis] = -1;
  return reshape(range(graph, 0, count), dims);
}

/// Each image's pixels at int32 `rows` and `columns`, which broadcast to [batch, height, width, 1].
Output pixels_at(const Output& x, const Output& rows, const Output& columns) {
  const Output first_rows = places_along(x.graph(), 0, dim(x, 0)) * dim(x, 1);
  return gather(reshape(x, {-1, dim(x, 3)}), squeeze((first_rows + rows) * dim(x, 2) + columns, 3));
}

/// Real places along an axis, between two pixels.
struct Between {
  Between(const Output& from_middle, const Output& pixels) {
    const Output length = cast(pixels, from_middle.dtype());
    // Beyond an edge, the image goes on mirrored.
    const Output from_edge = length - abs(floor_mod(from_middle + length / 2, length * 2) - length);
    const Output place = clip_by_value(from_edge - 0.5, 0, length - 1);
    before = cast(place, DType::int32);
    after = minimum(before + 1, pixels - 1);
    share = place - floor(place);
  }

  Output mix(const std::function<Output(const Output& pixels)>& look_up) const {
    const Output low = look_up(before);
    return low + (look_up(after) - low) * share;
  }

  Output before, after, share;
};

Output matrix_like(const Output& x, const Shape& shape, const std::vector<double>& values) {
  return constant(x.graph(), Tensor::of(shape, values).cast(x.dtype()));
}

}  // namespace

Resizing::Resizing(Size2D size, ResizeOptions options, std::string_view name)
    : Lambda(
          [size = positive_size(size, "Resizing"), options](const Output& x) {
            return resize_images(x, {size.height, size.width}, options);
          },
          "resizing", name) {}

UpSampling2D::UpSampling2D(Size2D factor, UpSampling2DOptions options, std::string_view name)
    : Lambda([factor = positive_size(factor, "UpSampling2D"),
              options](const Output& x) { return upsample(x, factor, options.interpolation); },
             "up_sampling2d", name) {}

RandomFlip::RandomFlip(RandomFlipOptions options, std::string_view name)
    : Layer("random_flip", name), options_(options) {}

Output RandomFlip::apply(const Output& x) const {
  require_images(x);
  if (!is_training()) return x;
  const auto flip = [](const Output& images, int axis, std::string_view direction) {
    const Output is_chosen = less(draw_for_each(images, 0, 1, direction), 0.5);
    return select(is_chosen, reverse(images, axis), images);
  };
  const Output y = options_.horizontal ? flip(x, 2, "horizontal") : x;
  return options_.vertical ? flip(y, 1, "vertical") : y;
}

RandomCrop::RandomCrop(Size2D size, RandomCropOptions options, std::string_view name)
    : Layer("random_crop", name), size_(positive_size(size, "RandomCrop")), options_(options) {
  if (const int64_t least = std::min(options.padding.height, options.padding.width); least < 0)
    fail("RandomCrop needs a padding of 0 or more, not {}", least);
}

Output RandomCrop::apply(const Output& x) const {
  require_images(x);
  const auto [rows, columns] = options_.padding;
  if (!is_training() && x.shape()[1] == size_.height && x.shape()[2] == size_.width) return x;
  const Output padded = rows + columns > 0 ? pad(x, {{}, {rows, rows}, {columns, columns}, {}}) : x;
  const int64_t height = padded.shape()[1], width = padded.shape()[2];
  require_input(
      (height == any || height >= size_.height) && (width == any || width >= size_.width), x,
      fmt::format("images that have {} x {} pixels or more, with their padding", size_.height, size_.width));
  const Output spare_rows = dim(padded, 1) - size_.height, spare_columns = dim(padded, 2) - size_.width;
  if (!is_training()) {
    return slice(padded, {0, floor_divide(spare_rows, 2), floor_divide(spare_columns, 2), 0},
                 {dim(x, 0), size_.height, size_.width, dim(x, 3)});
  }
  const auto chosen = [&](int axis, int64_t size, const Output& spare, std::string_view edge) {
    const Output draws = draw_for_each(x, 0, 1, edge);
    const Output start = minimum(cast(draws * cast(spare + 1, draws.dtype()), DType::int32), spare);
    // Unlike a range of `size`, this fails for an image that proves too small.
    const Output inside = slice(places_along(x.graph(), axis, dim(padded, axis)), {0, 0, 0, 0},
                                {1, axis == 1 ? size : 1, axis == 2 ? size : 1, 1}, "crop_within_image");
    return start + inside;
  };
  const Output chosen_rows = chosen(1, size_.height, spare_rows, "top");
  return pixels_at(padded, chosen_rows, chosen(2, size_.width, spare_columns, "left"));
}

RandomRotation::RandomRotation(double turns, std::string_view name)
    : Layer("random_rotation", name), turns_(turns) {
  check_amount(turns, 1, "RandomRotation", "a share of a full turn (degrees / 360)");
}

Output RandomRotation::apply(const Output& x) const {
  require_real_images(x);
  if (!is_training() || turns_ == 0) return x;
  const Output angle = draw_for_each(x, -turns_ * full_turn, turns_ * full_turn, "angle");
  const auto from_middle = [&](int axis) {
    const Output pixels = dim(x, axis);
    return cast(places_along(x.graph(), axis, pixels) * 2 + 1 - pixels, x.dtype()) / 2;
  };
  const Output down = from_middle(1), across = from_middle(2), cosine = cos(angle), sine = sin(angle);
  const Between rows(down * cosine + across * sine, dim(x, 1));
  const Between columns(across * cosine - down * sine, dim(x, 2));
  const Output turned = rows.mix([&](const Output& row) {
    return columns.mix([&](const Output& column) { return pixels_at(x, row, column); });
  });
  return reshape(turned, shape_of(x));
}

RandomColorJitter::RandomColorJitter(RandomColorJitterOptions options, std::string_view name)
    : Layer("random_color_jitter", name), options_(options) {
  check_amount(options.brightness, 1, "RandomColorJitter", "a brightness");
  check_amount(options.contrast, 1, "RandomColorJitter", "a contrast");
  check_amount(options.saturation, 1, "RandomColorJitter", "a saturation");
  check_amount(options.hue, 0.5, "RandomColorJitter", "a hue");
}

// A pixel is its grey plus its colour. Each change is linear in the two, so their order does not matter.
Output RandomColorJitter::apply(const Output& x) const {
  require_real_images(x);
  const int64_t channels = x.shape()[3];
  require_input(channels == 1 || channels == 3, x, "grey or RGB images");
  if (!is_training()) return x;
  const auto factor = [&](double amount, std::string_view what) {
    return draw_for_each(x, 1 - amount, 1 + amount, what);
  };
  const auto mixed = [&](const Shape& shape, const std::vector<double>& matrix) {
    const Output product = matmul(reshape(x, {-1, 3}), matrix_like(x, shape, matrix));
    return reshape(product, {dim(x, 0), dim(x, 1), dim(x, 2), shape[1]});
  };
  const Output grey = channels == 1 ? x : mixed({3, 1}, {0.299, 0.587, 0.114});
  Output y = x;
  if (channels == 3 && options_.hue + options_.saturation > 0) {
    Output colour = x - grey;
    if (options_.hue > 0) {
      // To the plane IQ of the colour space YIQ, a quarter turn, and back.
      const Output turned = mixed({3, 3}, {0.167703, -0.328131, 1.249733, 0.329268, 0.035521, -1.046508,
                                           -0.496971, 0.29261, -0.203224});
      const Output angle = draw_for_each(x, -options_.hue * full_turn, options_.hue * full_turn, "hue");
      colour = colour * cos(angle) + turned * sin(angle);
    }
    y = grey + (options_.saturation > 0 ? colour * factor(options_.saturation, "saturation") : colour);
  }
  if (options_.contrast > 0) {
    const Output mean = reduce_mean(grey, {1, 2}, {.keep_dims = true});
    y = mean + (y - mean) * factor(options_.contrast, "contrast");
  }
  return options_.brightness > 0 ? y * factor(options_.brightness, "brightness") : y;
}

}  // namespace gradweave
