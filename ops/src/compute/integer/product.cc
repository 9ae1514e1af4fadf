// Integer products and convolutions. A task takes some images or a band of one, which it pads in scratch, and
// some of the columns. The sums are exact, so no result depends on the cut.
#include "compute/conv/padded_images.h"
#include "compute/integer/integer.h"
#include "core/workers.h"

namespace gradweave {
namespace {

int64_t padded_columns(const IntegerShape& shape) {
  return round_up(shape.columns, kernel_table().tuned.panel);
}

class IntegerConvolution {
 public:
  IntegerConvolution(const IntegerShape& shape, const IntegerFormat& format, const IntegerSlots& slots)
      : shape_(shape), format_(format), slots_(slots), padded_(shape.window) {
    const auto& [y, x, channels] = shape.window;
    constexpr int64_t piece_pixels = 2048, piece_bytes = 256 * 1024;
    rows_ = std::clamp<int64_t>(
        std::min(piece_pixels / x.output,
                 padded_.has_border() ? piece_bytes / (y.stride * padded_.row_size) : y.output),
        1, y.output);
    if (rows_ == y.output)
      images_ = std::clamp<int64_t>(
          std::min(piece_pixels / (rows_ * x.output), piece_bytes / padded_.image_size), 1, shape.batch);
    is_plain_ = y.size * x.size * y.stride * x.stride == 1 && !padded_.has_border();
    if (is_plain_) return;
    pixels_ = padded_.pixel_offsets(images_, rows_);
    taps_ = padded_.tap_offsets(channels);
  }

  Kernel kernel() const {
    const int64_t padded = (images_ - 1) * padded_.image_size + padded_.reach(rows_) * padded_.row_size;
    return {*this, 0, padded_.has_border() ? static_cast<size_t>(padded) : 0, 2 * terms()};
  }

  void operator()(const Buffers& data) const {
    constexpr double terms_per_task = 400'000;
    constexpr int64_t column_unit = 64;
    const int64_t height = shape_.window.y.output, units = ceil_div(shape_.columns, column_unit);
    const int64_t tasks =
        std::clamp<int64_t>(static_cast<int64_t>(terms() / terms_per_task), 1, worker_count());
    // Each thread reads all of the smaller operand.
    const int64_t slices =
        std::clamp<int64_t>(shape_.columns > pixels() ? tasks : tasks / (shape_.batch * height), 1, units);
    const int64_t wanted = tasks / slices;
    const int64_t groups = std::min(round_up(ceil_div(shape_.batch, images_), wanted), shape_.batch);
    const int64_t bands = std::min(round_up(ceil_div(height, rows_), ceil_div(wanted, groups)), height);
    parallel_for(slices * groups * bands, [&](int64_t task, int worker) {
      const auto part = [](int64_t count, int64_t index, int64_t parts) {
        return Range{count * index / parts, count * (index + 1) / parts};
      };
      const Range some = part(units, task / (groups * bands), slices);
      run(data, part(shape_.batch, task / bands % groups, groups), part(height, task % bands, bands),
          {some.begin * column_unit, std::min(some.end * column_unit, shape_.columns)},
          data.worker_scratch<uint8_t>(worker));
    });
  }

 private:
  struct Range {
    int64_t size() const { return end - begin; }
    int64_t begin;
    int64_t end;
  };

  int64_t pixels() const { return shape_.batch * shape_.window.y.output * shape_.window.x.output; }
  double terms() const {
    return static_cast<double>(pixels()) * static_cast<double>(shape_.columns * shape_.depth());
  }

  void run(const Buffers& data, Range images, Range rows, Range columns, uint8_t* scratch) const {
    const auto& [y, x, channels] = shape_.window;
    const int64_t input_size = y.input * x.input * channels, top = rows.begin * y.stride;
    kernels::Levels a = slots_.levels(data);
    a.data += images.begin * input_size;
    if (padded_.has_border()) {
      for (int64_t image = 0; image < images.size(); ++image) {
        for (int64_t row = 0; row < padded_.reach(rows.size()); ++row) {
          padded_.make_row(a.data + image * input_size, top + row, static_cast<uint8_t>(a.zero),
                           scratch + image * padded_.image_size + row * padded_.row_size);
        }
      }
    }
    a.data = padded_.has_border() ? scratch : a.data + top * padded_.row_size;
    const int64_t words = format_.words(shape_.depth()), panel = kernel_table().tuned.panel;
    format_.multiply(
        {.a = a,
         .a_rows = {channels, is_plain_ ? nullptr : pixels_.data()},
         .a_depth = {1, is_plain_ ? nullptr : taps_.data(), x.dilation == 1 ? x.size * channels : channels},
         .b = {data.in<float>(1) + columns.begin * words, panel, words * panel},
         .column_sums = data.in<int32_t>(1) + words * padded_columns(shape_) + columns.begin,
         .rows = images.size() * rows.size() * x.output,
         .columns = columns.size(),
         .depth = shape_.depth(),
         .looks_ahead = !padded_.has_border() && channels >= 128 && pixels() * channels > 256 * 1024,
         .rescaling = slots_.rescaling(data),
         .first_row = (images.begin * y.output + rows.begin) * x.output,
         .first_column = columns.begin});
  }

  IntegerShape shape_;
  const IntegerFormat& format_;
  IntegerSlots slots_;
  PaddedImages padded_;
  /// The most that one task takes.
  int64_t rows_ = 1;
  int64_t images_ = 1;
  /// Whether the patches are the image itself.
  bool is_plain_ = false;
  Dims pixels_;
  Dims taps_;
};

}  // namespace

/// The sum of each column follows the panels.
Prepacking pack_integer_weights(const IntegerShape& shape, const IntegerFormat& format, bool transposed) {
  const int64_t depth = shape.depth(), words = format.words(depth), width = padded_columns(shape);
  const Kernel pack{[=, &format, columns = shape.columns](const Buffers& data) {
    int32_t* const sums = data.out<int32_t>() + words * width;
    std::fill_n(sums, width, 0);
    parallel_ranges(columns, 256, [&](int64_t begin, int64_t end, int) {
      const float* weights = data.in<float>(0);
      format.pack({weights + begin * (transposed ? depth : 1), transposed ? depth : columns, transposed},
                  depth, end - begin, data.out<float>() + begin * words);
      for (int64_t term = 0; term < depth; ++term) {
        for (int64_t column = begin; column < end; ++column)
          sums[column] +=
              static_cast<int32_t>(weights[transposed ? column * depth + term : term * columns + column]);
      }
    });
  }};
  return {"PackIntegers",
          fmt::format("{} {} {}", transposed, format.group, depth),
          {DType::int32, {words + 1, width}},
          pack,
          false};
}

Kernel integer_product_kernel(const IntegerShape& shape, const IntegerFormat& format,
                              const IntegerSlots& slots) {
  return IntegerConvolution(shape, format, slots).kernel();
}

}  // namespace gradweave
