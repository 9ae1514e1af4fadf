// Convolutions and pooling.
#include "cases.h"

namespace cases {
namespace {

using gw::ConvOptions;
using gw::Padding;

/// The windows along one axis.
struct Windows {
  Windows(int64_t input, int64_t size, int64_t stride, int64_t dilation, Padding padding)
      : input(input), stride(stride), dilation(dilation) {
    const int64_t extent = (size - 1) * dilation + 1;
    count = ((padding == Padding::same ? input : input - extent + 1) + stride - 1) / stride;
    if (padding == Padding::same) before = std::max<int64_t>((count - 1) * stride + extent - input, 0) / 2;
  }
  /// The place in the input, or -1 in the padding.
  int64_t place(int64_t window, int64_t tap) const {
    const int64_t found = window * stride + tap * dilation - before;
    return found >= 0 && found < input ? found : -1;
  }

  int64_t input;
  int64_t stride;
  int64_t dilation;
  int64_t count;
  int64_t before = 0;
};

struct Tap {
  int64_t filter_row;
  int64_t filter_column;
  int64_t row;
  int64_t column;
};

/// Each output element, from its index and the taps of its window that lie inside the image.
Array slide(const Dims& image, gw::Size2D size, int64_t channels, const ConvOptions& options,
            const std::function<double(const Index&, const std::vector<Tap>&)>& element) {
  const Windows rows(image[1], size.height, options.strides.height, options.dilations.height,
                     options.padding);
  const Windows columns(image[2], size.width, options.strides.width, options.dilations.width,
                        options.padding);
  std::vector<Tap> taps;
  return generate({image[0], rows.count, columns.count, channels}, [&](const Index& i) {
    if (i[3] > 0) return element(i, taps);
    taps.clear();
    for (int64_t row = 0; row < size.height; ++row) {
      for (int64_t column = 0; column < size.width; ++column) {
        const Tap tap{row, column, rows.place(i[1], row), columns.place(i[2], column)};
        if (tap.row >= 0 && tap.column >= 0) taps.push_back(tap);
      }
    }
    return element(i, taps);
  });
}

Array convolved(const Array& x, const Array& filter, const ConvOptions& options) {
  return slide(x.dims, {filter.dim(0), filter.dim(1)}, filter.dim(3), options,
               [&](const Index& i, const std::vector<Tap>& taps) {
                 const int64_t image = i[0];
                 const int64_t out = i[3];
                 double total = 0;
                 for (const Tap& tap : taps) {
                   for (int64_t in = x.dim(3); in-- > 0;)
                     total += x.at(image, tap.row, tap.column, in) *
                              filter.at(tap.filter_row, tap.filter_column, in, out);
                 }
                 return total;
               });
}

Array convolved_depthwise(const Array& x, const Array& filter, const ConvOptions& options) {
  const int64_t multiplier = filter.dim(3);
  return slide(x.dims, {filter.dim(0), filter.dim(1)}, x.dim(3) * multiplier, options,
               [&](const Index& i, const std::vector<Tap>& taps) {
                 double total = 0;
                 for (const Tap& tap : taps) {
                   total +=
                       x.at(i[0], tap.row, tap.column, i[3] / multiplier) *
                       filter.at(tap.filter_row, tap.filter_column, i[3] / multiplier, i[3] % multiplier);
                 }
                 return total;
               });
}

/// Hands each element of `x` back to the places that a convolution would have read for it.
Array convolved_back(const Array& x, const Array& filter, gw::Size2D size, const ConvOptions& options) {
  Array image = generate({x.dim(0), size.height, size.width, filter.dim(2)}, [](const Index&) { return 0; });
  slide(image.dims, {filter.dim(0), filter.dim(1)}, filter.dim(3), options,
        [&](const Index& i, const std::vector<Tap>& taps) {
          for (const Tap& tap : taps) {
            for (int64_t channel = 0; channel < filter.dim(2); ++channel) {
              image.values[((i[0] * size.height + tap.row) * size.width + tap.column) * filter.dim(2) +
                           channel] += x[i] * filter.at(tap.filter_row, tap.filter_column, channel, i[3]);
            }
          }
          return 0;
        });
  return image;
}

Array pooled(const Array& x, const gw::PoolOptions& options,
             const std::function<double(const Doubles&)>& combine) {
  const ConvOptions steps{options.strides.value_or(options.window), options.padding};
  return slide(x.dims, options.window, x.dim(3), steps, [&](const Index& i, const std::vector<Tap>& taps) {
    Doubles values;
    for (const Tap& tap : taps) values.push_back(x.at(i[0], tap.row, tap.column, i[3]));
    return combine(values);
  });
}

double window_maximum(const Doubles& values) { return std::ranges::max(values); }

std::string describe(gw::Size2D strides, Padding padding) {
  return ", strides " + std::to_string(strides.height) + "x" + std::to_string(strides.width) +
         (padding == Padding::same ? ", same" : ", valid");
}

Sample image_and_filter(const Dims& image, int64_t height, int64_t width, int64_t filters) {
  return {real(image, -1, 1), real({height, width, image[3], filters}, -0.5, 0.5)};
}

void add_convolutions(Table& table, const ConvOptions& options) {
  const std::string suffix =
      describe(options.strides, options.padding) + (options.dilations.height > 1 ? ", dilated" : "");
  std::vector<Sample> samples{
      image_and_filter({2, 7, 6, 3}, 3, 3, 2), image_and_filter({1, 6, 7, 2}, 2, 4, 3),
      image_and_filter({2, 5, 4, 5}, 1, 1, 3), image_and_filter({0, 5, 5, 2}, 3, 3, 2)};
  if (options.padding == Padding::same) samples.push_back(image_and_filter({1, 2, 1, 1}, 5, 5, 1));
  table.add({"depthwise_conv2d" + suffix,
             [=](Tensors x) { return gw::depthwise_conv2d(x[0], x[1], options); },
             [=](Arrays x) { return convolved_depthwise(x[0], x[1], options); }, samples, 2});
  // Channel counts that fill vectors, and that leave a remainder.
  samples.insert(samples.end(),
                 {image_and_filter({3, 9, 10, 1}, 5, 5, 32), image_and_filter({2, 9, 9, 16}, 3, 3, 32),
                  image_and_filter({2, 8, 7, 19}, 3, 3, 21)});
  table.add({"conv2d" + suffix, [=](Tensors x) { return gw::conv2d(x[0], x[1], options); },
             [=](Arrays x) { return convolved(x[0], x[1], options); }, samples, 2});

  const Dims small =
      slide({2, 7, 8, 3}, {3, 2}, 4, options, [](const Index&, const std::vector<Tap>&) { return 0; }).dims;
  table.add({"conv2d_transpose" + suffix,
             [=](Tensors x) {
               return gw::conv2d_transpose(x[0], x[1], {7, 8}, options);
             },
             [=](Arrays x) {
               return convolved_back(x[0], x[1], {7, 8}, options);
             },
             {{real(small), real({3, 2, 3, 4})}},
             2});
}

void add_pools(Table& table, const gw::PoolOptions& options) {
  const std::string suffix = " " + std::to_string(options.window.height) +
                             describe(options.strides.value_or(options.window), options.padding);
  const std::vector<Sample> samples{
      {real({2, 7, 6, 3})}, {real({1, 4, 4, 35}, -3, -1)}, {real({0, 4, 4, 1})}, {real({5, 14, 15, 32})}};
  table.add({"max_pool" + suffix, [=](Tensors x) { return gw::max_pool(x[0], options); },
             [=](Arrays x) { return pooled(x[0], options, window_maximum); }, samples, 3});
  table.add({"avg_pool" + suffix, [=](Tensors x) { return gw::avg_pool(x[0], options); },
             [=](Arrays x) { return pooled(x[0], options, mean); }, samples, 2});
}

void add_blocks(Table& table) {
  std::vector<Sample> samples{
      image_and_filter({2, 6, 5, 3}, 3, 3, 4), image_and_filter({3, 28, 28, 1}, 5, 5, 32),
      image_and_filter({2, 7, 14, 32}, 5, 5, 64), image_and_filter({3, 9, 8, 32}, 3, 3, 32)};
  for (Sample& sample : samples) sample.push_back(real({sample[1].dims[3]}));
  const auto block = [](Arrays x) {
    return map(convolved(x[0], x[1], {}) + x[2], [](double value) { return std::max(value, 0.0); });
  };
  table.add({"conv2d, bias and relu",
             [](Tensors x) { return gw::relu(gw::conv2d(x[0], x[1]) + x[2]); },
             block,
             {samples[0], samples[3]},
             1});
  table.add({"conv2d, bias, relu and max_pool",
             [](Tensors x) { return gw::max_pool(gw::relu(gw::bias_add(gw::conv2d(x[0], x[1]), x[2]))); },
             [=](Arrays x) { return pooled(block(x), {}, window_maximum); }, samples, 3});
}

}  // namespace

void add_images(Table& table) {
  for (const Padding padding : {Padding::same, Padding::valid}) {
    add_convolutions(table, {1, padding});
    add_convolutions(table, {2, padding});
    add_convolutions(table, {{4, 1}, padding});
    add_convolutions(table, {1, padding, {2, 1}});
    add_pools(table, {2, {}, padding});
    add_pools(table, {3, gw::Size2D(2, 1), padding});
    add_pools(table, {{1, 2}, 3, padding});
  }
  add_blocks(table);
}

}  // namespace cases
