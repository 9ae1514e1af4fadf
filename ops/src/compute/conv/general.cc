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
void for_each_tap(const Convolution& shape, int64_t first_pixel, int64_t pixels, const Visit& visit) {
  const kernels::Window& window = shape.window;
  int64_t place = 0;
  for (int64_t pixel = first_pixel; pixel < first_pixel + pixels; ++pixel) {
    const int64_t top = pixel / window.x.output * window.y.stride - window.y.padding;
    const int64_t left = pixel % window.x.output * window.x.stride - window.x.padding;
    for (int64_t row = 0; row < window.y.size; ++row) {
      const int64_t y = top + row * window.y.dilation;
      for (int64_t column = 0; column < window.x.size; ++column, place += shape.group_channels()) {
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
  /// Some pixels of one group of one image, and where that group begins in the three tensors.
  struct Band {
    int64_t first;
    int64_t pixels;
    int64_t input;
    int64_t filter;
    int64_t output;
  };

  template <class Visit>
  void for_each_band(int64_t image, const Visit& visit) const {
    for (int64_t first = 0; first < shape_.output_pixels(); first += band_pixels) {
      for (int64_t group = 0; group < shape_.groups; ++group) {
        visit(Band{first, std::min(band_pixels, shape_.output_pixels() - first),
                   image * shape_.input_size() + group * channels_, group * columns_,
                   image * shape_.output_size() + first * shape_.filters + group * columns_});
      }
    }
  }

  void copy_patches(const Buffers& data, const Band& band, T* patches) const {
    std::fill_n(patches, band.pixels * patch_, T(0));
    for_each_tap(shape_, band.first, band.pixels, [&](int64_t place, int64_t source) {
      std::copy_n(data.in<T>(0) + band.input + source, channels_, patches + place);
    });
  }

  void forward(const Buffers& data, int64_t image, T* patches) const {
    const int64_t filters = shape_.filters;
    for_each_band(image, [&](const Band& band) {
      copy_patches(data, band, patches);
      multiply_({{patches, patch_},
                 {data.in<T>(1) + band.filter, filters},
                 data.out<T>() + band.output,
                 filters,
                 band.pixels,
                 columns_,
                 patch_});
    });
  }

  void input_gradient(const Buffers& data, int64_t image, T* patches) const {
    const int64_t filters = shape_.filters;
    std::fill_n(data.out<T>() + image * shape_.input_size(), shape_.input_size(), T(0));
    for_each_band(image, [&](const Band& band) {
      multiply_({{data.in<T>(2) + band.output, filters},
                 {data.in<T>(1) + band.filter, filters, true},
                 patches,
                 patch_,
                 band.pixels,
                 patch_,
                 columns_});
      T* dx = data.out<T>() + band.input;
      for_each_tap(shape_, band.first, band.pixels, [&](int64_t place, int64_t target) {
        for (int64_t channel = 0; channel < channels_; ++channel)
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
        for_each_band(image, [&](const Band& band) {
          copy_patches(data, band, patches);
          multiply_({{patches, patch_, true},
                     {data.in<T>(2) + band.output, filters},
                     sum + band.filter,
                     filters,
                     patch_,
                     columns_,
                     band.pixels,
                     true});
        });
      }
    });
    sum_parts(dtype_of<T>(), data.scratch<T>(), data.outputs[0], chunks(), size);
  }

  Convolution shape_;
  int64_t patch_;
  /// Of one group.
  int64_t channels_ = shape_.group_channels();
  int64_t columns_ = shape_.group_filters();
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
