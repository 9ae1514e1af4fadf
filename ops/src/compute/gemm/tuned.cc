// Matrix products on the panel kernel. Each task takes a block of the result, and packs the part of b that it
// needs a slab at a time, unless b does not change between runs and was packed once.
//
// Weights that are being trained are rewritten in every step, and moving them between cores costs more than
// multiplying by them. So the forward product, the weights' gradient and the update all cut them by rows.
#include <atomic>
#include <bit>
#include <numeric>

#include "compute/gemm/gemm.h"
#include "compute/isa.h"
#include "compute/strided_view.h"
#include "core/workers.h"

namespace gradweave {
namespace {
constexpr int64_t widest_block = 256;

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
  TunedGemm(GemmShape shape, const RealFormat& format, Weights weights, const EpilogueSlots& epilogue)
      : format_(format),
        shape_(std::move(shape)),
        panels_(ceil_div(shape_.columns, tuned_.panel)),
        is_packed_(weights == Weights::packed),
        epilogue_(epilogue) {
    const bool is_deep = shape_.depth >= 4 * shape_.rows && terms() >= 2 * terms_per_task;
    if (weights == Weights::trained && is_deep && !shape_.transpose_b && shape_.batches() == 1) parts_ = 2;
    // A small result of long sums, such as a filter's gradient: each task then reads its own part of a and of
    // b.
    const int64_t parts = shape_.depth / std::max<int64_t>(2 * std::max(shape_.rows, shape_.columns), 1024);
    if (!is_packed_ && shape_.batches() == 1 && parts >= 2)
      parts_ = std::min<int64_t>(std::bit_floor<uint64_t>(parts), 32);
  }

  Kernel kernel() const {
    return {*this, (parts_ - 1) * shape_.rows * shape_.columns * sizeof(float),
            is_packed_ ? 0 : slab_elements_ * sizeof(float), shape_.flops()};
  }

  void operator()(const Buffers& data) const {
    const Grid grid = cut(worker_count());
    const bool sums_squares = data.outputs.size() > 1;
    std::atomic<float> total = 0;
    parallel_ranges(blocks(grid), grid.grain, [&](int64_t begin, int64_t end, int worker) {
      std::array<float, 16> squares{};
      for (int64_t block = begin; block < end; ++block)
        run(data, grid, block, data.worker_scratch<float>(worker),
            sums_squares && parts_ == 1 ? squares.data() : nullptr);
      if (sums_squares) total += std::accumulate(squares.begin(), squares.end(), 0.0F);
    });
    if (parts_ > 1) add_parts(data, sums_squares ? &total : nullptr);
    if (sums_squares) *data.out<float>(1) = total / 2;
  }

 private:
  int64_t terms() const {
    constexpr int64_t cost_of_packing = 4;
    return shape_.batches() * (shape_.rows + cost_of_packing) * panels_ * tuned_.panel * shape_.depth;
  }
  /// Rows that lie this far apart fall into few sets of the caches.
  bool packs_a() const {
    return shape_.transpose_a && !is_packed_ && !is_narrow(format_) && shape_.columns >= 64 &&
           shape_.rows >= 512 && (shape_.rows % 128 == 0 || shape_.rows * shape_.depth > 256 * 1024);
  }
  bool is_long() const { return shape_.depth > parts_ * longest_chain; }
  float* sums_of(const Buffers& data, int64_t slice) const {
    return slice == 0 ? data.out<float>()
                      : data.scratch<float>() + (slice - 1) * shape_.rows * shape_.columns;
  }
  int64_t blocks(const Grid& grid) const { return shape_.batches() * parts_ * grid.down * grid.across; }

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
    if (workers > 2 && wanted >= workers && blocks(grid) < 4 * workers) even_out(grid, workers);
    grid.grain = std::max<int64_t>(blocks(grid) / (wanted == 1 ? 1 : 8 * wanted), 1);
    return grid;
  }

  /// Makes the blocks alike and their number a multiple of the team's, unless they would get too few rows.
  void even_out(Grid& grid, int64_t workers) const {
    constexpr int64_t least_rows = 16;
    Grid even{.across = grid.across};
    while (even.across < panels_ && panels_ % even.across != 0) ++even.across;
    even.down = round_up(grid.down, workers / std::gcd(workers, blocks(even)));
    if (shape_.rows >= least_rows * even.down) grid = even;
  }

  void run(const Buffers& data, const Grid& grid, int64_t block, float* slab, float* squares) const {
    const int64_t panel = tuned_.panel;
    const auto row = [&](int64_t index) { return shape_.rows * index / grid.down; };
    const auto column = [&](int64_t index) {
      return std::min(panels_ * index / grid.across * panel, shape_.columns);
    };
    const auto term = [&](int64_t index) { return shape_.depth * index / parts_; };
    const int64_t x = block % grid.across;
    const int64_t y = block / grid.across % grid.down;
    const int64_t layer = block / (grid.across * grid.down);
    const int64_t slice = layer % parts_;
    const int64_t batch = layer / parts_;
    auto part =
        shape_.part(data.in<float>(0), data.in<float>(1), sums_of(data, slice), batch, row(y), column(x));
    part.a.data += term(slice) * (part.a.transposed ? part.a.stride : 1);
    part.b.data += term(slice) * (part.b.transposed ? 1 : part.b.stride);
    kernels::PanelProduct product{.a = part.a.data,
                                  .a_rows = {part.a.transposed ? 1 : part.a.stride},
                                  .a_depth = {part.a.transposed ? part.a.stride : 1},
                                  .b = {part.b.data, part.b.stride, panel},
                                  .c = part.c,
                                  .c_rows = {part.c_stride},
                                  .rows = row(y + 1) - row(y),
                                  .columns = column(x + 1) - column(x),
                                  .depth = term(slice + 1) - term(slice),
                                  .skips_zeros = shape_.rows >= 24 && panels_ >= 4 && !packs_a(),
                                  .looks_ahead = shape_.rows * (shape_.depth + shape_.columns) > 32 * 1024,
                                  .packs_a = packs_a(),
                                  .squares = squares};
    if (slice == 0) product.epilogue = epilogue_.read(data).at(batch * shape_.rows + row(y), column(x));
    product.epilogue.relu &= parts_ == 1;
    if (is_packed_) {
      const int64_t panel_size = format_.words(part.depth) * panel;
      const auto panels_at = [&](int64_t index) {
        return data.in<float>(1) + panels_ * index / grid.across * panel_size;
      };
      product.b = {panels_at(x), panel, panel_size};
      // The same thread will probably take the next block.
      if (x + 1 < grid.across && product.rows > 6) {
        product.prefetch = {panels_at(x + 1), (panels_at(x + 2) - panels_at(x + 1)) / panel_size,
                            std::min(panel_size / panel, is_narrow(format_) ? 384 : widest_block) * panel,
                            panel_size};
      }
    }
    // A narrow b, or one that is read only once, is as good where it lies.
    const bool is_readable =
        !is_narrow(format_) && !is_long() && !part.b.transposed && product.columns % (panel / 2) == 0;
    if (is_packed_ || (is_readable && !product.packs_a && (part.b.stride <= 6 * panel || product.rows <= 12)))
      return format_.multiply(product);
    multiply_by_slabs(product, part.b, slab);
  }

  void multiply_by_slabs(const kernels::PanelProduct& whole, kernels::Matrix<float> b, float* slab) const {
    const int64_t columns = whole.columns;

    // These slabs change the bits, so the block's width must not decide their depth.
    const bool is_fixed = is_long() || is_narrow(format_);
    const int64_t width = is_fixed ? std::clamp<int64_t>(panels_ * tuned_.panel, 32, widest_block)
                                   : round_up(columns, tuned_.panel);
    const int64_t deepest = std::min<int64_t>(slab_elements_ / width * format_.group,
                                              whole.packs_a ? kernels::deepest_packed_a : longest_chain);
    const int64_t depth = ceil_div(whole.depth, ceil_div(whole.depth, deepest));
    kernels::PanelProduct product = whole;
    for (int64_t left = whole.depth; left > 0;) {
      product.depth = std::min(depth, left);
      left -= product.depth;
      format_.pack(b, product.depth, columns, slab);
      if (left > 0) b.data += product.depth * (b.transposed ? 1 : b.stride);
      const int64_t next = std::min(depth, left);
      product.prefetch = {b.data, b.transposed && next > 0 ? columns : next, b.transposed ? next : columns,
                          b.stride};
      product.b = {slab, tuned_.panel, format_.words(product.depth) * tuned_.panel};
      product.epilogue.relu = whole.epilogue.relu && left == 0;
      product.squares = left == 0 ? whole.squares : nullptr;
      format_.multiply(product);
      if (left > 0) product.a += product.depth * product.a_depth.stride;
      product.adds = is_long();
      product.resumes = !is_long();
    }
  }

  void add_parts(const Buffers& data, std::atomic<float>* squares) const {
    const int64_t count = shape_.rows * shape_.columns;
    parallel_ranges(count, std::clamp<int64_t>(round_up(count / 64, 16), 2048, 8192),
                    [&](int64_t begin, int64_t end, int) {
                      float* sums = data.out<float>() + begin;
                      const void* operands[] = {sums, nullptr};
                      for (int64_t slice = 1; slice < parts_; ++slice) {
                        operands[1] = sums_of(data, slice) + begin;
                        add_(operands, sums, end - begin, 0);
                      }
                      if (epilogue_.clamp != Clamp::none) rectify_(operands, sums, end - begin, 0);
                      if (squares) *squares += real_kernels<float>().sum_of_squares(sums, end - begin);
                    });
  }

  const kernels::Tuned& tuned_ = kernel_table().tuned;
  kernels::MapFunction add_ = kernel_table().find_map("AddV2", DType::float32);

  /// Processors with wider vectors have larger caches.
  int64_t slab_elements_ = std::max<int64_t>(2048 * tuned_.panel, 32 * 1024);
  const RealFormat& format_;
  GemmShape shape_;
  int64_t panels_;
  bool is_packed_;
  EpilogueSlots epilogue_;
  kernels::MapFunction rectify_ =
      kernel_table().find_map(epilogue_.clamp == Clamp::relu6 ? "Relu6" : "Relu", DType::float32);
  /// The parts that the depth is cut into. That changes the bits, so the shapes alone decide it.
  int64_t parts_ = 1;
};

}  // namespace

Kernel tuned_gemm(const GemmShape& shape, const RealFormat& format, Weights weights,
                  const EpilogueSlots& epilogue) {
  return TunedGemm(shape, format, weights, epilogue).kernel();
}

bool can_pack_weights(const GemmShape& shape) { return shape.depth <= longest_chain; }

Prepacking pack_weights(const GemmShape& shape, const RealFormat& format) {
  const int64_t words = format.words(shape.depth);
  const Kernel pack{[&format, words, depth = shape.depth, columns = shape.columns,
                     transposed = shape.transpose_b](const Buffers& data) {
    const int64_t share = ceil_div(grain_for_team(2 * elements_per_task), std::max<int64_t>(depth, 1));
    const int64_t grain = std::min(round_up(share, kernel_table().tuned.panel), widest_block);
    parallel_ranges(columns, grain, [&](int64_t begin, int64_t end, int) {
      format.pack(
          {data.in<float>(0) + begin * (transposed ? depth : 1), transposed ? depth : columns, transposed},
          depth, end - begin, data.out<float>() + begin * words);
    });
  }};
  return {"PackWeights",
          fmt::format("{} {}", shape.transpose_b, format.group),
          {DType::float32, {words, round_up(shape.columns, kernel_table().tuned.panel)}},
          pack,
          !is_narrow(format)};
}

}  // namespace gradweave
