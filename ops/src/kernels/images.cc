// Pooling and depthwise convolution: windows that treat each channel on its own. Vectors run along channels.
#include "reduce.h"

namespace gradweave::kernels::GRADWEAVE_VARIANT {
namespace {

/// The taps of one window that fall inside the image, along one axis.
struct Taps {
  Taps(const WindowAxis& axis, int64_t output) : origin(output * axis.stride - axis.padding) {
    const auto taps_before = [&](int64_t pixel) {
      const int64_t distance = larger<int64_t>(pixel - origin, 0);
      return smaller(axis.size,
                     axis.dilation == 1 ? distance : (distance + axis.dilation - 1) / axis.dilation);
    };
    begin = taps_before(0);
    end = taps_before(axis.input);
  }

  int64_t origin;
  int64_t begin;
  int64_t end;
};

/// The window of one output pixel.
struct Place {
  const Window& window;
  int64_t output_pixel;
  Taps y;
  Taps x;

  int64_t tap_count() const { return (y.end - y.begin) * (x.end - x.begin); }

  /// Calls `visit(input pixel, tap)` in reading order.
  template <class Visit>
  void for_each_tap(Visit visit) const {
    for (int64_t row = y.begin; row < y.end; ++row) {
      const int64_t row_start = (y.origin + row * window.y.dilation) * window.x.input + x.origin;
      for (int64_t column = x.begin; column < x.end; ++column) {
        visit(row_start + column * window.x.dilation, row * window.x.size + column);
      }
    }
  }
};

template <class Visit>
void for_each_place(const Window& window, Visit visit) {
  for (int64_t row = 0; row < window.y.output; ++row) {
    const Taps rows(window.y, row);
    for (int64_t column = 0; column < window.x.output; ++column) {
      visit(Place{window, row * window.x.output + column, rows, Taps(window.x, column)});
    }
  }
}

template <class Visit>
void for_each_channel(int64_t channels, Visit visit) {
#pragma omp simd
  for (int64_t channel = 0; channel < channels; ++channel) visit(channel);
}

template <class T>
void clear_input(const Window& window, T* dx) {
  set_zero(dx, window.y.input * window.x.input * window.channels);
}

template <class T>
void max_pool(const Window& window, const T* x, T* y) {
  const int64_t channels = window.channels;
  for_each_place(window, [=](const Place& place) {
    T* best = y + place.output_pixel * channels;
    for_each_channel(channels, [=](int64_t c) { best[c] = Max<T>::neutral; });
    place.for_each_tap([=](int64_t pixel, int64_t) {
      for_each_channel(channels, [=](int64_t c) { best[c] = strict_max(best[c], x[pixel * channels + c]); });
    });
  });
}

/// The first element that equals the maximum takes the gradient, and leaves none for the others.
template <class T>
void max_pool_gradient(const Window& window, const T* x, const T* y, const T* dy, T* dx) {
  constexpr int64_t slab = 256;
  const int64_t channels = window.channels;
  clear_input(window, dx);
  T unclaimed[slab];
  for_each_place(window, [&](const Place& place) {
    for (int64_t first = 0; first < channels; first += slab) {
      const int64_t count = smaller(slab, channels - first);
      const int64_t output = place.output_pixel * channels + first;
      for_each_channel(count, [&](int64_t c) { unclaimed[c] = dy[output + c]; });
      place.for_each_tap([&](int64_t pixel, int64_t) {
        const int64_t input = pixel * channels + first;
        for_each_channel(count, [&](int64_t c) {
          const T left = unclaimed[c];
          const bool wins = x[input + c] == y[output + c];
          dx[input + c] += wins ? left : 0;
          unclaimed[c] = wins ? 0 : left;
        });
      });
    }
  });
}

template <class T>
void average_pool(const Window& window, const T* x, T* y) {
  const int64_t channels = window.channels;
  for_each_place(window, [=](const Place& place) {
    T* mean = y + place.output_pixel * channels;
    set_zero(mean, channels);
    place.for_each_tap([=](int64_t pixel, int64_t) {
      for_each_channel(channels, [=](int64_t c) { mean[c] += x[pixel * channels + c]; });
    });
    const auto count = static_cast<T>(place.tap_count());
    for_each_channel(channels, [=](int64_t c) { mean[c] /= count; });
  });
}

template <class T>
void average_pool_gradient(const Window& window, const T* dy, T* dx) {
  const int64_t channels = window.channels;
  clear_input(window, dx);
  for_each_place(window, [=](const Place& place) {
    const T* given = dy + place.output_pixel * channels;
    const T share = 1 / static_cast<T>(place.tap_count());
    place.for_each_tap([=](int64_t pixel, int64_t) {
      for_each_channel(channels, [=](int64_t c) { dx[pixel * channels + c] += share * given[c]; });
    });
  });
}

/// Calls `visit(x index, filter index, y index)` for every term of a depthwise convolution.
template <class Visit>
void for_each_term(const Window& window, int64_t multiplier, Visit visit) {
  const int64_t channels = window.channels;
  for_each_place(window, [=](const Place& place) {
    const int64_t output = place.output_pixel * channels;
    place.for_each_tap([=](int64_t pixel, int64_t tap) {
      if (multiplier == 1) {
        return for_each_channel(
            channels, [=](int64_t c) { visit(pixel * channels + c, tap * channels + c, output + c); });
      }
      for (int64_t copy = 0; copy < multiplier; ++copy) {
        for_each_channel(channels, [=](int64_t c) {
          visit(pixel * channels + c, (tap * channels + c) * multiplier + copy,
                (output + c) * multiplier + copy);
        });
      }
    });
  });
}

template <class T>
void depthwise(const Window& window, int64_t multiplier, const T* x, const T* filter, T* y) {
  set_zero(y, window.y.output * window.x.output * window.channels * multiplier);
  for_each_term(window, multiplier,
                [=](int64_t in, int64_t tap, int64_t out) { y[out] += x[in] * filter[tap]; });
}

template <class T>
void depthwise_input_gradient(const Window& window, int64_t multiplier, const T* filter, const T* dy, T* dx) {
  clear_input(window, dx);
  for_each_term(window, multiplier,
                [=](int64_t in, int64_t tap, int64_t out) { dx[in] += dy[out] * filter[tap]; });
}

template <class T>
void depthwise_filter_gradient(const Window& window, int64_t multiplier, const T* x, const T* dy,
                               T* dfilter) {
  for_each_term(window, multiplier,
                [=](int64_t in, int64_t tap, int64_t out) { dfilter[tap] += x[in] * dy[out]; });
}

template <class T>
constexpr ImageKernels<T> image_kernels{max_pool<T>,
                                        max_pool_gradient<T>,
                                        average_pool<T>,
                                        average_pool_gradient<T>,
                                        depthwise<T>,
                                        depthwise_input_gradient<T>,
                                        depthwise_filter_gradient<T>};

}  // namespace

void add_images(Table& table) {
  table.float32.images = image_kernels<float>;
  table.float64.images = image_kernels<double>;
}

}  // namespace gradweave::kernels::GRADWEAVE_VARIANT
