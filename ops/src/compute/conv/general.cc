// Convolution's general path: patches are copied into a matrix, a band of output pixels at a time, and Eigen
// multiplies.
#include <algorithm>

#include "compute/conv/convolution.h"
#include "compute/isa.h"
#include "compute/reduction.h"
#include "compute/strided_view.h"

namespace gradweave {
namespace {

constexpr int64_t band_pixels = 256;

/// Calls `visit(place in the patch matrix, place in the image)` for each run of channels inside the image.
template <class Visit>
void for_each_tap(const kernels::Window& window, int64_t first_pixel, int64_t pixels, const Visit& visit) {
  int64_t place = 0;
  for (int64_t pixel = first_pixel; pixel < first_pixel + pixels; ++pixel) {
    const int64_t top = pixel / window.x.output * window.y.stride - window.y.padding;
    const int64_t left = pixel % window.x.output * window.x.stride - window.x.padding;
    for (int64_t row = 0; row < window.y.size; ++row) {
      const int64_t y = top + row * window.y.dilation;
      for (int64_t column = 0; column < window.x.size; ++column, place += window.channels) {
        const int64_t x = left + column * window.x.dilation;
        if (y >= 0 && y < window.y.input && x >= 0 && x < window.x.input) {
          visit(place, (y * window.x.input + x) * window.channels);
        }
      }
    }
  }
}

template <class T>
class General {
 public:
  explicit General(Convolution shape)
      : shape_(std::move(shape)), patch_(shape_.patch_size()), multiply_(real_kernels<T>().product) {}

  int64_t chunks() const { return std::min(shape_.batch, most_filter_chunks); }

  void operator()(const Buffers& data) const {
    if (shape_.unknown == Unknown::filter) return filter_gradient(data);
    parallel_for(shape_.batch, [&](int64_t image, int worker) {
      T* patches = data.worker_scratch<T>(worker);
      shape_.unknown == Unknown::output ? forward(data, image, patches)
                                        : input_gradient(data, image, patches);
    });
  }

 private:
  /// Calls `visit(first pixel, pixel count, place in the output)`.
  template <class Visit>
  void for_each_band(int64_t image, const Visit& visit) const {
    for (int64_t first = 0; first < shape_.output_pixels(); first += band_pixels) {
      visit(first, std::min(band_pixels, shape_.output_pixels() - first),
            image * shape_.output_size() + first * shape_.filters);
    }
  }

  void copy_patches(const Buffers& data, int64_t image, int64_t first, int64_t pixels, T* patches) const {
    const T* x = data.in<T>(0) + image * shape_.input_size();
    std::fill_n(patches, pixels * patch_, T(0));
    for_each_tap(shape_.window, first, pixels, [&](int64_t place, int64_t source) {
      std::copy_n(x + source, shape_.window.channels, patches + place);
    });
  }

  void forward(const Buffers& data, int64_t image, T* patches) const {
    const int64_t filters = shape_.filters;
    for_each_band(image, [&](int64_t first, int64_t pixels, int64_t output) {
      copy_patches(data, image, first, pixels, patches);
      multiply_({{patches, patch_},
                 {data.in<T>(1), filters},
                 data.out<T>() + output,
                 filters,
                 pixels,
                 filters,
                 patch_});
    });
  }

  void input_gradient(const Buffers& data, int64_t image, T* patches) const {
    const int64_t filters = shape_.filters;
    T* dx = data.out<T>() + image * shape_.input_size();
    std::fill_n(dx, shape_.input_size(), T(0));
    for_each_band(image, [&](int64_t first, int64_t pixels, int64_t output) {
      multiply_({{data.in<T>(2) + output, filters},
                 {data.in<T>(1), filters, true},
                 patches,
                 patch_,
                 pixels,
                 patch_,
                 filters});
      for_each_tap(shape_.window, first, pixels, [&](int64_t place, int64_t target) {
        for (int64_t channel = 0; channel < shape_.window.channels; ++channel)
          dx[target + channel] += patches[place + channel];
      });
    });
  }

  void filter_gradient(const Buffers& data) const {
    const int64_t filters = shape_.filters;
    const int64_t size = shape_.filter.size();
    parallel_for(chunks(), [&](int64_t chunk, int worker) {
      T* patches = data.worker_scratch<T>(worker);
      T* sum = data.scratch<T>() + chunk * size;
      std::fill_n(sum, size, T(0));
      for (int64_t image = chunk; image < shape_.batch; image += chunks()) {
        for_each_band(image, [&](int64_t first, int64_t pixels, int64_t output) {
          copy_patches(data, image, first, pixels, patches);
          multiply_({{patches, patch_, true},
                     {data.in<T>(2) + output, filters},
                     sum,
                     filters,
                     patch_,
                     filters,
                     pixels,
                     true});
        });
      }
    });
    sum_parts(dtype_of<T>(), data.scratch<T>(), data.outputs[0], chunks(), size);
  }

  Convolution shape_;
  int64_t patch_;
  void (*multiply_)(const kernels::Product<T>&);
};

}  // namespace

Kernel prepare_convolution(const OpContext& context) {
  const Convolution shape(context);
  return for_real(context.outputs[0].dtype, [&]<class T>(T) -> Kernel {
    const General<T> general(shape);
    const int64_t sums = shape.unknown == Unknown::filter ? general.chunks() : 0;
    const int64_t band = std::min(band_pixels, shape.output_pixels());
    return {general, static_cast<size_t>(checked_product(shape.filter.size(), sums * sizeof(T))),
            static_cast<size_t>(checked_product(shape.patch_size(), band * sizeof(T))), shape.flops()};
  });
}

}  // namespace gradweave
