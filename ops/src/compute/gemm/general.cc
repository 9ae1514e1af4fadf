// Products of any real type, on Eigen.
#include <algorithm>

#include "compute/gemm/gemm.h"
#include "compute/isa.h"

namespace gradweave {

/// Eigen's bits depend on the size of a block, so the grid is fixed.
Kernel prepare_product(const OpContext& context) {
  constexpr int64_t block_rows = 192;
  constexpr int64_t block_columns = 144;
  constexpr int64_t terms_per_task = 200'000;
  const GemmShape shape(context);
  const int64_t down = ceil_div(shape.rows, block_rows);
  const int64_t across = ceil_div(shape.columns, block_columns);
  const int64_t block_terms =
      std::min(shape.rows, block_rows) * std::min(shape.columns, block_columns) * shape.depth;
  const int64_t grain = ceil_div(terms_per_task, std::max<int64_t>(block_terms, 1));
  return for_real(context.dtype(0), [&]<class T>(T) -> Kernel {
    return {[=, multiply = real_kernels<T>().product](const Buffers& data) {
              parallel_ranges(shape.batches() * down * across, grain, [&](int64_t begin, int64_t end, int) {
                for (int64_t block = begin; block < end; ++block) {
                  kernels::Product<T> part =
                      shape.part(data.in<T>(0), data.in<T>(1), data.out<T>(), block / (down * across),
                                 block / across % down * block_rows, block % across * block_columns);
                  part.rows = std::min(part.rows, block_rows);
                  part.columns = std::min(part.columns, block_columns);
                  multiply(part);
                }
              });
            },
            0, 0, shape.flops()};
  });
}

}  // namespace gradweave
