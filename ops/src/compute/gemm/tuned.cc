// Matrix products on the panel kernel. Each task takes a block of the result, and packs the part of b that it
// needs a slab at a time, unless b does not change between runs and was packed once.
//
// Weights that are being trained are rewritten in every step, and moving them between cores costs more than
// multiplying by them. So the forward product, the weights' gradient and the update all cut them by rows.
#include "compute/epilogue.h"
#include "compute/gemm/gemm.h"
#include "compute/isa.h"
#include "core/workers.h"

namespace gradweave {
namespace {

constexpr int64_t widest_block = 256;
constexpr int64_t slab_elements = 32 * 1024;
/// Fewer multiply-adds than this are quicker on one thread.
constexpr int64_t terms_per_task = 100'000;
/// A longer chain of float32 additions drifts, so deeper products are summed in slabs of a fixed depth.
constexpr int64_t longest_chain = 8192;

/// How many blocks one product is cut into, and how many of those make a task.
struct Grid {
  int64_t down = 1;
  int64_t across = 1;
  int64_t grain = 1;
};

class TunedGemm {
 public:
  TunedGemm(GemmShape shape, Weights weights, bool relu)
      : shape_(std::move(shape)),
        panels_(ceil_div(shape_.columns, tuned_.panel)),
        is_packed_(weights == Weights::packed),
        relu_(relu) {
    const bool is_deep = shape_.depth >= 4 * shape_.rows && terms() >= 2 * terms_per_task;
    if (weights == Weights::trained && is_deep && !shape_.transpose_b && shape_.batches() == 1) halves_ = 2;
  }

  Kernel kernel() const {
    return {*this, (halves_ - 1) * shape_.rows * shape_.columns * sizeof(float),
            is_packed_ ? 0 : slab_elements * sizeof(float), shape_.flops()};
  }

  void operator()(const Buffers& data) const {
    const Grid grid = cut(worker_count());
    parallel_ranges(blocks(grid), grid.grain, [&](int64_t begin, int64_t end, int worker) {
      for (int64_t block = begin; block < end; ++block)
        run(data, grid, block, data.worker_scratch<float>(worker));
    });
    if (halves_ == 2) add_halves(data);
  }

 private:
  int64_t terms() const {
    constexpr int64_t cost_of_packing = 4;
    return shape_.batches() * (shape_.rows + cost_of_packing) * panels_ * tuned_.panel * shape_.depth;
  }
  int64_t blocks(const Grid& grid) const { return shape_.batches() * halves_ * grid.down * grid.across; }

  /// The panel kernel's bits do not depend on this cut, so it may follow the size of the team. Few, large
  /// blocks pack the least; a few more even out a slow thread.
  Grid cut(int64_t workers) const {
    const int64_t most = terms() > 500 * terms_per_task * workers ? 2 * workers : workers;
    const int64_t wanted = std::clamp<int64_t>(terms() / terms_per_task, 1, most);
    Grid grid{.across = ceil_div(shape_.columns, widest_block)};
    const bool is_weight_gradient =
        shape_.transpose_a && shape_.batches() == 1 && shape_.rows >= 4 * shape_.depth;
    if (is_weight_gradient) grid.down = std::min({wanted, workers, ceil_div(shape_.rows, 6)});
    while (blocks(grid) < wanted) {
      const int64_t rows = shape_.rows / grid.down;
      if (2 * grid.across <= panels_ && 2 * shape_.columns / grid.across > rows) {
        grid.across *= 2;
      } else if (rows >= 8) {
        grid.down *= 2;
      } else {
        break;
      }
    }
    if (wanted > 1 && blocks(grid) == grid.across && grid.across > 1)
      grid.across = std::min(round_up(grid.across, workers), panels_);
    grid.grain = std::max<int64_t>(blocks(grid) / (wanted == 1 ? 1 : 8 * wanted), 1);
    return grid;
  }

  void run(const Buffers& data, const Grid& grid, int64_t block, float* slab) const {
    const int64_t panel = tuned_.panel;
    const auto row = [&](int64_t index) { return shape_.rows * index / grid.down; };
    const auto column = [&](int64_t index) {
      return std::min(panels_ * index / grid.across * panel, shape_.columns);
    };
    const auto term = [&](int64_t index) { return shape_.depth * index / halves_; };
    const int64_t x = block % grid.across;
    const int64_t y = block / grid.across % grid.down;
    const int64_t layer = block / (grid.across * grid.down);
    const int64_t half = layer % halves_;
    auto part = shape_.part(data.in<float>(0), data.in<float>(1),
                            half == 0 ? data.out<float>() : data.scratch<float>(), layer / halves_, row(y),
                            column(x));
    part.a.data += term(half) * (part.a.transposed ? part.a.stride : 1);
    part.b.data += term(half) * part.b.stride;
    kernels::PanelProduct product{.a = part.a.data,
                                  .a_rows = {part.a.transposed ? 1 : part.a.stride},
                                  .a_depth = {part.a.transposed ? part.a.stride : 1},
                                  .b = {part.b.data, part.b.stride, panel},
                                  .c = part.c,
                                  .c_rows = {part.c_stride},
                                  .rows = row(y + 1) - row(y),
                                  .columns = column(x + 1) - column(x),
                                  .depth = term(half + 1) - term(half),
                                  .skips_zeros = shape_.rows >= 24 && panels_ >= 4};
    if (half == 0) product.epilogue = read_epilogue(data, relu_ && halves_ == 1);
    if (product.epilogue.bias) product.epilogue.bias += column(x);
    if (is_packed_) product.b = {data.in<float>(1) + column(x) * part.depth, panel, part.depth * panel};
    // A narrow b, or one that is read only once, is as good where it lies.
    const bool is_readable =
        shape_.depth <= longest_chain && !part.b.transposed && product.columns % (panel / 2) == 0;
    if (is_packed_ || (is_readable && (part.b.stride <= 4 * panel || product.rows <= 6)))
      return tuned_.multiply(product);
    multiply_by_slabs(product, part.b, slab);
  }

  void multiply_by_slabs(const kernels::PanelProduct& whole, kernels::Matrix<float> b, float* slab) const {
    const int64_t columns = whole.columns;
    const bool is_long = shape_.depth > longest_chain;
    const int64_t width = is_long ? std::clamp<int64_t>(panels_ * tuned_.panel, 32, widest_block)
                                  : round_up(columns, tuned_.panel);
    const int64_t deepest = slab_elements / width;
    const int64_t depth = ceil_div(whole.depth, ceil_div(whole.depth, deepest));
    kernels::PanelProduct product = whole;
    for (int64_t left = whole.depth; left > 0;) {
      product.depth = std::min(depth, left);
      left -= product.depth;
      tuned_.pack(b, product.depth, columns, slab);
      if (left > 0) b.data += product.depth * (b.transposed ? 1 : b.stride);
      const int64_t next = std::min(depth, left);
      product.prefetch = {b.data, b.transposed && next > 0 ? columns : next, b.transposed ? next : columns,
                          b.stride};
      product.b = {slab, tuned_.panel, product.depth * tuned_.panel};
      product.epilogue.relu = whole.epilogue.relu && left == 0;
      tuned_.multiply(product);
      if (left > 0) product.a += product.depth * product.a_depth.stride;
      product.adds = is_long;
      product.resumes = !is_long;
    }
  }

  void add_halves(const Buffers& data) const {
    parallel_ranges(shape_.rows * shape_.columns, 8192, [&](int64_t begin, int64_t end, int) {
      float* sums = data.out<float>() + begin;
      const void* operands[] = {sums, data.scratch<float>() + begin};
      add_(operands, sums, end - begin, 0);
      if (relu_) rectify_(operands, sums, end - begin, 0);
    });
  }

  const kernels::Tuned& tuned_ = kernel_table().tuned;
  kernels::MapFunction add_ = kernel_table().find_map("AddV2", DType::float32);
  kernels::MapFunction rectify_ = kernel_table().find_map("Relu", DType::float32);
  GemmShape shape_;
  int64_t panels_;
  bool is_packed_;
  bool relu_;
  /// The parts that the depth is cut into. That changes the bits, so the shapes alone decide it.
  int64_t halves_ = 1;
};

}  // namespace

Kernel tuned_gemm(const GemmShape& shape, Weights weights, bool relu) {
  return TunedGemm(shape, weights, relu).kernel();
}

bool can_pack_weights(const GemmShape& shape) { return shape.depth <= longest_chain; }

Prepacking pack_weights(const GemmShape& shape) {
  const kernels::Tuned& tuned = kernel_table().tuned;
  const Kernel pack{[&tuned, depth = shape.depth, columns = shape.columns,
                     transposed = shape.transpose_b](const Buffers& data) {
    parallel_ranges(columns, widest_block, [&](int64_t begin, int64_t end, int) {
      tuned.pack(
          {data.in<float>(0) + begin * (transposed ? depth : 1), transposed ? depth : columns, transposed},
          depth, end - begin, data.out<float>() + begin * depth);
    });
  }};
  return {"PackWeights",
          shape.transpose_b ? "transposed" : "",
          {DType::float32, {shape.depth, round_up(shape.columns, tuned.panel)}},
          pack};
}

}  // namespace gradweave
