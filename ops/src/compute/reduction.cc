// The one reduction loop. Each pass reduces one run of neighbouring axes, in pieces of bounded length, and
// further passes reduce the pieces' results. That keeps sums accurate and gives the threads work to share.
#include "compute/reduction.h"

#include <numeric>
#include <utility>

#include "compute/isa.h"
#include "compute/strided_view.h"
#include "support/numbers.h"

namespace gradweave {
namespace {

constexpr int64_t longest_row_piece = 4096;
constexpr int64_t longest_column_piece = 256;
constexpr int64_t widest_slab = 1024;

/// [outer, length, inner] becomes [outer, pieces, inner].
struct Pass {
  int64_t outer;
  int64_t length;
  int64_t inner;

  int64_t piece() const { return inner == 1 ? longest_row_piece : longest_column_piece; }
  int64_t pieces() const { return std::max<int64_t>(ceil_div(length, piece()), 1); }
  int64_t result_count() const { return outer * pieces() * inner; }
};

std::vector<Pass> plan_passes(const Shape& shape, const Dims& axes) {
  std::vector<Pass> passes;
  int64_t inner = 1;
  for (int end = shape.rank(); end > 0;) {
    int begin = end;
    while (begin > 0 && (std::ranges::binary_search(axes, begin - 1) || shape[begin - 1] == 1)) --begin;
    if (begin == end) {
      inner *= shape[--end];
      continue;
    }
    for (int64_t length = count_between(shape, begin, end); length != 1; length = passes.back().pieces()) {
      passes.push_back({count_between(shape, 0, begin), length, inner});
    }
    end = begin;
  }
  if (passes.empty()) passes.push_back({1, 1, inner});
  return passes;
}

void run_pass(const Pass& pass, const kernels::Reduction& loop, int64_t size, const std::byte* input,
              std::byte* output) {
  const int64_t pieces = pass.pieces();
  const int64_t piece = std::clamp<int64_t>(pass.length, 1, pass.piece());
  if (pass.inner == 1 && pieces == 1) {
    return parallel_ranges(
        pass.outer, ceil_div(elements_per_task, piece), [&](int64_t begin, int64_t end, int) {
          loop.rows(input + begin * pass.length * size, output + begin * size, end - begin, pass.length);
        });
  }
  const int64_t slabs = ceil_div(pass.inner, widest_slab);
  const int64_t block = piece * std::clamp<int64_t>(pass.inner, 1, widest_slab);
  parallel_ranges(pass.outer * pieces * slabs, ceil_div(2 * elements_per_task, block),
                  [&](int64_t begin, int64_t end, int) {
                    for (int64_t task = begin; task < end; ++task) {
                      const int64_t result_row = task / slabs;
                      const int64_t column = task % slabs * widest_slab;
                      const int64_t first = result_row % pieces * piece;
                      const int64_t count = std::min(piece, pass.length - first);
                      const std::byte* from =
                          input + ((result_row / pieces * pass.length + first) * pass.inner + column) * size;
                      std::byte* to = output + (result_row * pass.inner + column) * size;
                      if (pass.inner == 1) {
                        loop.rows(from, to, 1, count);
                      } else {
                        loop.columns(from, to, count, std::min(widest_slab, pass.inner - column), pass.inner);
                      }
                    }
                  });
}

}  // namespace

Kernel reduction_kernel(const std::string& op, const TensorInfo& input, const Dims& axes) {
  const kernels::Reduction loop = kernel_table().find_reduction(op.c_str(), input.dtype);
  const int64_t size = element_size(input.dtype);
  const std::vector<Pass> passes = plan_passes(input.shape, axes);
  // Results between passes alternate between two halves of the scratch.
  int64_t half = 0;
  for (const Pass& pass : std::span(passes).first(passes.size() - 1)) {
    half = std::max(half, round_up(checked_product(pass.result_count(), size), 64));
  }
  return {[=](const Buffers& data) {
            const auto* from = data.in<std::byte>(0);
            for (size_t index = 0; index < passes.size(); ++index) {
              std::byte* to = index + 1 == passes.size() ? data.out<std::byte>()
                                                         : data.scratch<std::byte>() + index % 2 * half;
              run_pass(passes[index], loop, size, from, to);
              from = to;
            }
          },
          static_cast<size_t>(2 * half), 0, static_cast<double>(input.shape.size())};
}

Kernel integer_mean_kernel(const TensorInfo& input, const Dims& axes, int64_t results) {
  // By axis: how far a step along it moves among the results.
  Dims strides(input.shape.rank());
  for (int64_t axis = input.shape.rank(), stride = 1; axis-- > 0;) {
    if (std::ranges::binary_search(axes, axis)) continue;
    strides[axis] = std::exchange(stride, stride * input.shape[axis]);
  }
  return {[=, dtype = input.dtype, shape = input.shape](const Buffers& data) {
            auto* sums = data.scratch<__int128>();
            std::fill_n(sums, results, 0);
            const Indices values(dtype, data.inputs[0]);
            const int64_t count = shape.size(), width = shape.rank() == 0 ? 1 : shape[-1];
            for (int64_t first = 0; first < count; first += width) {
              int64_t place = 0;
              for (int64_t axis = shape.rank() - 1, rest = first / width; axis-- > 0; rest /= shape[axis])
                place += rest % shape[axis] * strides[axis];
              for (int64_t column = 0; column < width; ++column)
                sums[place + (column == 0 ? 0 : column * strides.back())] += values[first + column];
            }
            for (int64_t place = 0; place < results; ++place) {
              const auto mean = static_cast<int64_t>(count == 0 ? 0 : sums[place] / (count / results));
              store_index(dtype, data.outputs[0], place, mean);
            }
          },
          static_cast<size_t>(checked_product(results, sizeof(__int128)))};
}

Kernel prepare_l2_loss(const OpContext& context) {
  return for_real(context.dtype(0), [&]<class T>(T) -> Kernel {
    const int64_t count = context.shape(0).size(), pieces = ceil_div(count, elements_per_task);
    return {[=, squares = real_kernels<T>().sum_of_squares](const Buffers& data) {
              T* sums = data.scratch<T>();
              parallel_for(pieces, [&](int64_t piece, int) {
                const int64_t first = piece * elements_per_task;
                sums[piece] = squares(data.in<T>(0) + first, std::min(elements_per_task, count - first));
              });
              *data.out<T>() = static_cast<T>(std::accumulate(sums, sums + pieces, 0.0) / 2);
            },
            pieces * sizeof(T), 0, 2.0 * static_cast<double>(count)};
  });
}

void sum_parts(DType dtype, const void* first_part, void* sum, int64_t parts, int64_t count) {
  const kernels::Reduction loop = kernel_table().find_reduction("Sum", dtype);
  const int64_t size = element_size(dtype);
  const int64_t grain = round_up(ceil_div(elements_per_task, std::max<int64_t>(parts, 1)), 64);
  parallel_ranges(count, grain, [&](int64_t begin, int64_t end, int) {
    loop.columns(static_cast<const std::byte*>(first_part) + begin * size,
                 static_cast<std::byte*>(sum) + begin * size, parts, end - begin, count);
  });
}

}  // namespace gradweave
