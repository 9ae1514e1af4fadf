// Convolution of each channel on its own, for any real type and any multiplier.
#include <algorithm>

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
  parallel_for(chunks, [&](int64_t chunk, int) {
    T* sum = data.scratch<T>() + chunk * size;
    std::fill_n(sum, size, T(0));
    for (int64_t image = chunk; image < shape.batch; image += chunks) {
      loops.depthwise_filter_gradient(shape.window, multiplier, data.in<T>(0) + image * in,
                                      data.in<T>(2) + image * out, sum);
    }
  });
  sum_parts(dtype_of<T>(), data.scratch<T>(), data.outputs[0], chunks, size);
}

}  // namespace

Kernel prepare_depthwise(const OpContext& context) {
  const Convolution shape(context);
  return for_real(context.outputs[0].dtype, [&]<class T>(T) -> Kernel {
    const int64_t sums = shape.unknown == Unknown::filter ? most_filter_chunks : 0;
    return {[shape](const Buffers& data) { run_depthwise<T>(shape, data); },
            static_cast<size_t>(checked_product(shape.filter.size(), sums * sizeof(T))), 0, shape.flops()};
  });
}

}  // namespace gradweave
