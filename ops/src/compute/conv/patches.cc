#include "compute/conv/patches.h"

#include "compute/isa.h"
#include "compute/strided_view.h"
#include "core/workers.h"

namespace gradweave {
namespace {

/// For one row of taps along one row of the output, calls `visit(place in the patches, place in the image's
/// row, length)` for the elements that lie inside the image.
template <class Visit>
void for_each_stretch(const Convolution& shape, const Visit& visit) {
  const kernels::WindowAxis& x = shape.window.x;
  const int64_t channels = shape.window.channels;
  const int64_t patch = shape.patch_size();
  const int64_t taps = x.dilation == 1 ? x.size : 1;
  for (int64_t column = 0; column < x.output; ++column) {
    for (int64_t tap = 0; tap < x.size; tap += taps) {
      const int64_t left = column * x.stride - x.padding + tap * x.dilation;
      const int64_t begin = std::max<int64_t>(left, 0);
      const int64_t end = std::min(left + taps, x.input);
      if (begin < end)
        visit(column * patch + (tap + begin - left) * channels, begin * channels, (end - begin) * channels);
    }
  }
}

bool is_padded(const kernels::WindowAxis& axis) {
  return axis.padding > 0 || (axis.output - 1) * axis.stride + (axis.size - 1) * axis.dilation >= axis.input;
}

bool tiles_exactly(const kernels::WindowAxis& axis) {
  return axis.size == axis.stride && axis.dilation == 1 && axis.padding == 0 &&
         axis.output * axis.size >= axis.input;
}

}  // namespace

Kernel patches_kernel(const Convolution& shape) {
  return {[shape](const Buffers& data) {
    const kernels::WindowAxis& y = shape.window.y;
    const int64_t band = shape.window.x.output * shape.patch_size();
    const int64_t row_size = shape.input_size() / y.input;
    parallel_ranges(shape.batch * y.output, ceil_div(grain_for_team(elements_per_task), band),
                    [&](int64_t begin, int64_t end, int) {
                      for (int64_t row = begin; row < end; ++row) {
                        float* patches = data.out<float>() + row * band;
                        if (is_padded(y) || is_padded(shape.window.x)) std::fill_n(patches, band, 0.0F);
                        for (int64_t tap = 0; tap < y.size; ++tap, patches += shape.patch_size() / y.size) {
                          const int64_t source = row % y.output * y.stride - y.padding + tap * y.dilation;
                          if (source < 0 || source >= y.input) continue;
                          const float* from =
                              data.in<float>(0) + (row / y.output * y.input + source) * row_size;
                          for_each_stretch(shape, [&](int64_t place, int64_t pixel, int64_t length) {
                            std::copy_n(from + pixel, length, patches + place);
                          });
                        }
                      }
                    });
  }};
}

Kernel sum_patches_kernel(const Convolution& shape) {
  return {[shape, add = kernel_table().find_map("AddV2", DType::float32)](const Buffers& data) {
    const kernels::WindowAxis& y = shape.window.y;
    const int64_t band = shape.window.x.output * shape.patch_size();
    const int64_t row_size = shape.input_size() / y.input;
    const bool copies = tiles_exactly(y) && tiles_exactly(shape.window.x);
    parallel_ranges(shape.batch * y.input, ceil_div(grain_for_team(elements_per_task), row_size),
                    [&](int64_t begin, int64_t end, int) {
                      for (int64_t row = begin; row < end; ++row) {
                        float* sums = data.out<float>() + row * row_size;
                        if (!copies) std::fill_n(sums, row_size, 0.0F);
                        for (int64_t tap = 0; tap < y.size; ++tap) {
                          const int64_t top = row % y.input + y.padding - tap * y.dilation;
                          if (top < 0 || top % y.stride != 0 || top / y.stride >= y.output) continue;
                          const float* patches = data.in<float>(0) +
                                                 (row / y.input * y.output + top / y.stride) * band +
                                                 tap * (shape.patch_size() / y.size);
                          for_each_stretch(shape, [&](int64_t place, int64_t pixel, int64_t length) {
                            const void* operands[] = {sums + pixel, patches + place};
                            copies ? static_cast<void>(std::copy_n(patches + place, length, sums + pixel))
                                   : add(operands, sums + pixel, length, 0);
                          });
                        }
                      }
                    });
  }};
}

}  // namespace gradweave
