// A convolution with its bias, ReLU and pool as one step. Before a pool, a piece's output stays in scratch.
#include "compute/conv/forward.h"
#include "compute/epilogue.h"
#include "core/workers.h"

namespace gradweave {
namespace {

class Forward {
 public:
  Forward(std::shared_ptr<const ConvMethod> method, bool relu, std::optional<kernels::Pool2x2Shape> pool)
      : method_(std::move(method)), relu_(relu), pool_(pool) {}

  size_t worker_scratch_bytes() const {
    const Piece piece = method_->largest_piece();
    const int64_t unpooled = pool_ ? piece.images * piece.rows * pool_->width * pool_->channels : 0;
    return checked_product(method_->scratch_size() + unpooled, sizeof(float));
  }

  void operator()(const Buffers& data) const {
    const Convolution& shape = method_->shape;
    const int64_t height = shape.window.y.output;
    // No result depends on the cut, so small batches can be cut finer to give each thread a piece.
    constexpr double flops_per_task = 400'000;
    const int64_t wanted =
        std::clamp<int64_t>(static_cast<int64_t>(shape.flops() / flops_per_task), 1, worker_count());
    Piece size = method_->largest_piece();
    size.images = std::clamp<int64_t>(shape.batch / wanted, 1, size.images);
    if (shape.batch < wanted)
      size.rows =
          std::min(size.rows, round_up(ceil_div(height, ceil_div(wanted, shape.batch)), kernels::tile_side));
    const int64_t groups = std::min(round_up(ceil_div(shape.batch, size.images), wanted), shape.batch);
    const int64_t bands = ceil_div(height, size.rows);

    parallel_for(groups * bands, [&](int64_t task, int worker) {
      const int64_t image = shape.batch * (task / bands) / groups;
      const int64_t row = task % bands * size.rows;
      run(data, image,
          {shape.batch * (task / bands + 1) / groups - image, row, std::min(size.rows, height - row)},
          data.worker_scratch<float>(worker));
    });
  }

 private:
  void run(const Buffers& data, int64_t image, const Piece& piece, float* scratch) const {
    const Convolution& shape = method_->shape;
    const int64_t row_size = shape.window.x.output * shape.filters;
    float* y = pool_ ? scratch + method_->scratch_size()
                     : data.out<float>() + image * shape.output_size() + piece.first_row * row_size;
    method_->forward(piece, data.in<float>(0) + image * shape.input_size(), data.in<float>(1),
                     read_epilogue(data, relu_), y, scratch);
    if (!pool_) return;

    kernels::Pool2x2Shape band = *pool_;
    band.height = piece.rows;
    band.pooled_height = std::min(ceil_div(piece.rows, 2), pool_->pooled_height - piece.first_row / 2);
    for (int64_t index = 0; index < piece.images; ++index) {
      const int64_t place =
          ((image + index) * pool_->pooled_height + piece.first_row / 2) * band.pooled_width * band.channels;
      kernel_table().tuned.max_pool2x2(band, y + index * piece.rows * row_size, data.out<float>() + place,
                                       data.outputs.size() > 1 ? data.out<uint8_t>(1) + place : nullptr);
    }
  }

  std::shared_ptr<const ConvMethod> method_;
  bool relu_;
  std::optional<kernels::Pool2x2Shape> pool_;
};

}  // namespace

Kernel forward_kernel(const std::shared_ptr<const ConvMethod>& method, bool relu,
                      std::optional<kernels::Pool2x2Shape> pool) {
  const Forward forward(method, relu, pool);
  return {forward, 0, forward.worker_scratch_bytes(), method->shape.flops()};
}

}  // namespace gradweave
