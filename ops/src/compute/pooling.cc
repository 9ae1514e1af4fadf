#include "compute/pooling.h"

#include <algorithm>

#include "compute/isa.h"
#include "compute/strided_view.h"

namespace gradweave {

namespace {

template <class T>
Kernel pool_by_rows(const kernels::Window& window, int64_t batch,
                    void (*pool)(const kernels::Window&, const T*, T*)) {
  const int64_t row_size = window.x.output * window.channels;
  const int64_t in = window.y.input * window.x.input * window.channels;
  const int64_t grain = ceil_div(elements_per_task / 4, std::max<int64_t>(row_size, 1));
  return {[=](const Buffers& data) {
    parallel_ranges(batch * window.y.output, grain, [&](int64_t begin, int64_t end, int) {
      for (int64_t row = begin; row < end;) {
        kernels::Window band = window;
        band.y.padding -= row % window.y.output * window.y.stride;
        band.y.output = std::min(end - row, window.y.output - row % window.y.output);
        pool(band, data.in<T>(0) + row / window.y.output * in, data.out<T>() + row * row_size);
        row += band.y.output;
      }
    });
  }};
}

}  // namespace

Kernel prepare_pool(const OpContext& context) {
  const Shape images = images_of(context);
  const kernels::Window window = read_pool(context.attrs, images);
  const int64_t in = count_between(images, 1, 4);
  const int64_t out = window.y.output * window.x.output * window.channels;
  const bool is_max = context.type.starts_with("Max");
  const bool is_forward = context.inputs.size() == 1;
  const int64_t batch = images[0];
  return for_real(context.outputs[0].dtype, [&]<class T>(T) -> Kernel {
    const kernels::ImageKernels<T>& loops = real_kernels<T>().images;
    if (is_forward) return pool_by_rows(window, batch, is_max ? loops.max_pool : loops.average_pool);
    return {[=, &loops](const Buffers& data) {
      parallel_ranges(
          batch, ceil_div(elements_per_task, std::max<int64_t>(in, 1)), [&](int64_t begin, int64_t end, int) {
            for (int64_t image = begin; image < end; ++image) {
              if (is_max) {
                loops.max_pool_gradient(window, data.in<T>(0) + image * in, data.in<T>(1) + image * out,
                                        data.in<T>(2) + image * out, data.out<T>() + image * in);
              } else {
                loops.average_pool_gradient(window, data.in<T>(1) + image * out, data.out<T>() + image * in);
              }
            }
          });
    }};
  });
}

Kernel byte_max_pool_kernel(const kernels::Window& window, int64_t batch, DType dtype) {
  const kernels::IntegerKernels& loops = kernel_table().integers;
  return dtype == DType::int8 ? pool_by_rows(window, batch, loops.max_pool_int8)
                              : pool_by_rows(window, batch, loops.max_pool_uint8);
}

Kernel prepare_pool_winners(const OpContext& context) {
  const kernels::Window window = read_pool(context.attrs, images_of(context));
  return for_real(context.dtype(0), [&]<class T>(T) -> Kernel {
    return {[window, count = context.outputs[0].shape.size()](const Buffers& data) {
      const auto taps = [](const kernels::WindowAxis& axis, int64_t place) {
        const int64_t first = place * axis.stride - axis.padding;
        return std::pair(std::max<int64_t>(first, 0), std::min(first + axis.size, axis.input));
      };
      const auto winner = [&](int64_t element) -> T {
        const int64_t pixel = element / window.channels, row = pixel / window.x.output;
        const auto [top, bottom] = taps(window.y, row % window.y.output);
        const auto [left, right] = taps(window.x, pixel % window.x.output);
        for (int64_t y = top; y < bottom; ++y) {
          for (int64_t x = left; x < right; ++x) {
            const int64_t place =
                ((row / window.y.output * window.y.input + y) * window.x.input + x) * window.channels +
                element % window.channels;
            if (data.in<T>(0)[place] == data.in<T>(1)[element]) return data.in<T>(2)[place];
          }
        }
        return 0;
      };
      parallel_ranges(count, elements_per_task / 8, [&](int64_t begin, int64_t end, int) {
        for (int64_t element = begin; element < end; ++element) data.out<T>()[element] = winner(element);
      });
    }};
  });
}

kernels::Pool2x2Shape pool2x2_shape(const Shape& images, const Shape& pooled) {
  return {images[1], images[2], pooled[1], pooled[2], images[3]};
}

Kernel unpool2x2_kernel(const Shape& images, const Shape& pooled) {
  return {[image = pool2x2_shape(images, pooled), batch = images[0], in = count_between(pooled, 1, 4),
           out = count_between(images, 1, 4)](const Buffers& data) {
    parallel_for(batch, [&](int64_t index, int) {
      kernel_table().tuned.unpool2x2(image, data.in<float>(0) + index * in, data.in<uint8_t>(1) + index * in,
                                     data.out<float>() + index * out);
    });
  }};
}

}  // namespace gradweave
