// Convolution of each channel on its own, for any real type and any multiplier.
#include <algorithm>
#include <utility>

#include "compute/conv/convolution.h"
#include "compute/isa.h"
#include "compute/reduction.h"

namespace gradweave {
namespace {

template <class T>
void run_depthwise(const Convolution& shape, const Buffers& data) {
  const kernels::ImageKernels<T>& loops = real_kernels<T>().images;
  const int64_t multiplier = shape.filter[3];
  const int64_t in = shape.input_size();
  const int64_t out = shape.output_size();
  if (shape.unknown != Unknown::filter) {
    return parallel_for(shape.batch, [&](int64_t image, int) {
      if (shape.unknown == Unknown::output) {
        loops.depthwise(shape.window, multiplier, data.in<T>(0) + image * in, data.in<T>(1),
                        data.out<T>() + image * out);
      } else {
        loops.depthwise_input_gradient(shape.window, multiplier, data.in<T>(1), data.in<T>(2) + image * out,
                                       data.out<T>() + image * in);
      }
    });
  }
  const int64_t chunks = std::min(shape.batch, most_filter_chunks);
  const int64_t size = shape.filter.size();
  parallel_for(chunks, [&](int64_t chunk, int worker) {
    // Rows and images are summed on their own, so that large ones do not drift.
    T* const row_sum = data.worker_scratch<T>(worker);
    T* const image_sum = row_sum + size;
    T* const sum = data.scratch<T>() + chunk * size;
    const auto move_into = [&](T* total, T* part) {
      for (int64_t tap = 0; tap < size; ++tap) total[tap] += std::exchange(part[tap], T(0));
    };
    std::fill_n(row_sum, 2 * size, T(0));
    std::fill_n(sum, size, T(0));
    for (int64_t image = chunk; image < shape.batch; image += chunks) {
      kernels::Window band = shape.window;
      band.y.output = 1;
      for (int64_t row = 0; row < shape.window.y.output; ++row, band.y.padding -= band.y.stride) {
        loops.depthwise_filter_gradient(band, multiplier, data.in<T>(0) + image * in,
                                        data.in<T>(2) + image * out + row * (out / shape.window.y.output),
                                        row_sum);
        move_into(image_sum, row_sum);
      }
      move_into(sum, image_sum);
    }
  });
  sum_parts(dtype_of<T>(), data.scratch<T>(), data.outputs[0], chunks, size);
}

}  // namespace

Kernel prepare_depthwise(const OpContext& context) {
  const Convolution shape(context);
  return for_real(context.outputs[0].dtype, [&]<class T>(T) -> Kernel {
    const auto bytes_of_sums = [&](int64_t count) -> size_t {
      return shape.unknown == Unknown::filter ? checked_product(shape.filter.size(), count * sizeof(T)) : 0;
    };
    return {[shape](const Buffers& data) { run_depthwise<T>(shape, data); },
            bytes_of_sums(most_filter_chunks), bytes_of_sums(2), shape.flops()};
  });
}

}  // namespace gradweave
