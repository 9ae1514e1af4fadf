#include "compute/accumulation.h"

#include <gradweave/core/parallel.h>

#include "compute/isa.h"
#include "core/arithmetic.h"

namespace gradweave {

Kernel accumulation_kernel(const TensorInfo& total, StridedView view) {
  const int64_t size = element_size(total.dtype);
  const auto scratch_bytes =
      static_cast<size_t>(view.is_contiguous() ? 0 : std::min(view.size(), elements_per_task) * size);
  const auto flops = static_cast<double>(view.size());
  return {
      [=, view = std::move(view), add = kernel_table().find_map("AddV2", total.dtype)](const Buffers& data) {
        if (data.inputs[0] != data.outputs[0])
          copy_elements(total.dtype, data.inputs[0], data.outputs[0], total.shape.size());
        parallel_ranges(view.size(), elements_per_task, [&](int64_t begin, int64_t end, int worker) {
          const bool is_direct = view.is_contiguous();
          void* sums = is_direct ? data.out<std::byte>() + (view.offset() + begin) * size
                                 : data.worker_scratch<std::byte>(worker);
          if (!is_direct) view.gather(data.outputs[0], sums, begin, end);
          const void* operands[] = {sums, data.in<std::byte>(1) + begin * size};
          add(operands, sums, end - begin, 0);
          if (!is_direct) view.scatter(sums, data.outputs[0], begin, end);
        });
      },
      0, scratch_bytes, flops};
}

}  // namespace gradweave
