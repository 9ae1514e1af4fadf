// The integer kernels that treat each channel on its own.
#include "compute/conv/depthwise_walk.h"
#include "compute/integer/integer.h"
#include "compute/strided_view.h"
#include "core/workers.h"

namespace gradweave {
namespace {

int64_t share_of(int64_t elements) {
  return std::max(elements_per_task, round_up(ceil_div(elements, worker_count()), 64));
}

}  // namespace

Kernel integer_depthwise_kernel(const Convolution& shape, const IntegerSlots& slots) {
  const auto run = [shape, slots, walk = ImageWalk(shape.window, true)](const Buffers& data) {
    const int64_t height = shape.window.y.output, row_size = shape.output_size() / height,
                  rows = shape.batch * height;
    const int64_t grain = std::max(ceil_div(elements_per_task / 4, row_size), ceil_div(rows, worker_count()));
    parallel_ranges(rows, grain, [&](int64_t begin, int64_t end, int worker) {
      const kernels::Rescaling rescaling = slots.rescaling(data);
      for (int64_t row = begin; row < end; ++row) {
        kernels::Levels image = slots.levels(data);
        image.data += row / height * shape.input_size();
        walk.for_each_run(row % height, data.worker_scratch<void>(worker),
                          [&](const kernels::PixelRun& pixels, int64_t column) {
                            kernel_table().integers.depthwise(pixels, image, data.in<float>(1), rescaling,
                                                              row * row_size + column * shape.filters);
                          });
      }
    });
  };
  return {run, 0, shape.patch_size() * sizeof(kernels::Tap), shape.flops()};
}

Kernel rescale_kernel(int64_t count, const IntegerSlots& slots) {
  return {[count, slots](const Buffers& data) {
    parallel_ranges(count, share_of(count), [&](int64_t begin, int64_t end, int) {
      kernel_table().integers.rescale(slots.levels(data), slots.rescaling(data), begin, end);
    });
  }};
}

Kernel quantize_kernel(int64_t count, DType dtype) {
  return {[count, dtype](const Buffers& data) {
    parallel_ranges(count, share_of(count), [&](int64_t begin, int64_t end, int) {
      kernel_table().integers.quantize(data.in<float>(0) + begin, *data.in<float>(1), *data.in<float>(2),
                                       dtype, data.out<uint8_t>() + begin, end - begin);
    });
  }};
}

}  // namespace gradweave
