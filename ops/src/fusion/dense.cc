// Matrix products on the panel kernel. Each task takes a block of the result, and packs the part of b that it
// needs a slab at a time, unless b does not change between runs and was packed once.
#include "core/workers.h"
#include "fusion/hooks.h"
#include "fusion/layer_tail.h"
#include "isa.h"
#include "product.h"

namespace gradweave {
namespace {

constexpr int64_t widest_block = 256;
constexpr int64_t slab_elements = 32 * 1024;
/// Less than this is quicker on one thread.
constexpr int64_t terms_per_task = 100'000;

class Dense {
 public:
  Dense(ProductShape shape, bool is_packed, bool relu)
      : shape_(std::move(shape)), is_packed_(is_packed), relu_(relu) {}

  void operator()(const Buffers& data) const {
    // The panel kernel's bits do not depend on the cut, so this one may follow the size of the team. Few,
    // large blocks pack the least.
    const int64_t terms =
        shape_.batches() * (shape_.rows + 4) * round_up(shape_.columns, tuned_.panel) * shape_.depth;
    const int64_t workers = worker_count();
    const int64_t wanted = std::clamp<int64_t>(
        terms / terms_per_task, 1, terms > 200 * terms_per_task * workers ? 4 * workers : workers);
    const int64_t panels = ceil_div(shape_.columns, tuned_.panel);
    int64_t down = 1;
    int64_t across = ceil_div(shape_.columns, widest_block);
    while (shape_.batches() * down * across < wanted) {
      const bool can_narrow = 2 * across <= panels;
      if (can_narrow && (2 * shape_.columns / across > shape_.rows / down)) {
        across *= 2;
      } else if (shape_.rows / down >= 8) {
        down *= 2;
      } else {
        break;
      }
    }
    if (wanted > 1 && down == 1 && across > 1) across = std::min(round_up(across, workers), panels);

    const int64_t blocks = shape_.batches() * down * across;
    parallel_ranges(blocks, std::max<int64_t>(blocks / (wanted == 1 ? 1 : 8 * wanted), 1),
                    [&](int64_t begin, int64_t end, int worker) {
                      for (int64_t block = begin; block < end; ++block) {
                        const auto row = [&](int64_t index) { return shape_.rows * index / down; };
                        const auto column = [&](int64_t index) {
                          return std::min(panels * index / across * tuned_.panel, shape_.columns);
                        };
                        const int64_t y = block / across % down;
                        const int64_t x = block % across;
                        kernels::Product<float> part =
                            shape_.part(data.in<float>(0), data.in<float>(1), data.out<float>(),
                                        block / (down * across), row(y), column(x));
                        part.rows = row(y + 1) - row(y);
                        part.columns = column(x + 1) - column(x);
                        multiply(data, part, column(x), data.worker_scratch<float>(worker));
                      }
                    });
  }

 private:
  void multiply(const Buffers& data, const kernels::Product<float>& part, int64_t column, float* slab) const {
    kernels::Epilogue epilogue = LayerTail::epilogue(data, relu_);
    if (epilogue.bias) epilogue.bias += column;
    const kernels::Matrix<float>& a = part.a;
    kernels::PanelProduct product{a.data,
                                  {a.transposed ? 1 : a.stride},
                                  {a.transposed ? a.stride : 1},
                                  {},
                                  part.c,
                                  {part.c_stride},
                                  part.rows,
                                  part.columns,
                                  part.depth,
                                  false,
                                  epilogue};
    const int64_t panel = tuned_.panel;
    if (is_packed_) {
      product.b = {data.in<float>(1) + column * part.depth, panel, part.depth * panel};
      return tuned_.multiply(product);
    }
    if (!part.b.transposed && part.columns % (panel / 2) == 0 &&
        (part.b.stride <= 4 * panel || part.rows <= 6)) {
      product.b = {part.b.data, part.b.stride, panel};
      return tuned_.multiply(product);
    }
    const int64_t slabs = ceil_div(part.depth, slab_elements / round_up(part.columns, panel));
    for (int64_t index = 0, first = 0; index < slabs; ++index, first += product.depth) {
      product.depth = part.depth * (index + 1) / slabs - first;
      tuned_.pack(
          {part.b.data + first * (part.b.transposed ? 1 : part.b.stride), part.b.stride, part.b.transposed},
          product.depth, part.columns, slab);
      product.a = a.data + first * product.a_depth.stride;
      product.b = {slab, panel, product.depth * panel};
      product.resumes = index > 0;
      product.epilogue.relu = relu_ && index + 1 == slabs;
      tuned_.multiply(product);
    }
  }

  const kernels::Tuned& tuned_ = kernel_table().tuned;
  ProductShape shape_;
  bool is_packed_;
  bool relu_;
};

plan::Value packed_weights(plan::Rewriter& rewriter, const plan::Value& weights, const ProductShape& shape) {
  const kernels::Tuned& tuned = kernel_table().tuned;
  const Kernel pack{[&tuned, depth = shape.depth, columns = shape.columns,
                     transposed = shape.transpose_b](const Buffers& data) {
    parallel_ranges(columns, widest_block, [&](int64_t begin, int64_t end, int) {
      tuned.pack(
          {data.in<float>(0) + begin * (transposed ? depth : 1), transposed ? depth : columns, transposed},
          depth, end - begin, data.out<float>() + begin * depth);
    });
  }};
  return rewriter.derive("PackWeights", shape.transpose_b ? "transposed" : "", weights,
                         {DType::float32, {shape.depth, round_up(shape.columns, tuned.panel)}}, pack);
}

}  // namespace

void fuse_dense(plan::Rewriter& rewriter) {
  if (!is_tunable(rewriter)) return;
  plan::Step& step = *rewriter.step;
  const Infos infos = step.input_infos();
  const ProductShape shape({step.type, *step.attrs, infos, step.outputs});
  const LayerTail tail(step.output());
  const bool is_packed =
      rewriter.is_steady(step.inputs[1]) && infos[1].shape.size() == shape.depth * shape.columns;
  const plan::Value weights = is_packed ? packed_weights(rewriter, step.inputs[1], shape) : step.inputs[1];
  plan::Step& fused = rewriter.add(
      tail.name("Product"), tail.inputs(step.inputs[0], weights), {{DType::float32, tail.result.shape}},
      {Dense(shape, is_packed, tail.relu), 0, is_packed ? 0 : slab_elements * sizeof(float), shape.flops()});
  plan::Rewriter::replace(tail.result, fused.output());
}

}  // namespace gradweave
