// A convolution with its epilogue and pool as one step. Before a pool, a piece's output stays in scratch.
#include "compute/conv/forward.h"

namespace gradweave {
namespace {

class Forward {
 public:
  Forward(std::shared_ptr<const ConvMethod> method, const EpilogueSlots& epilogue,
          std::optional<kernels::Pool2x2Shape> pool)
      : method_(std::move(method)), epilogue_(epilogue), pool_(pool) {}

  size_t worker_scratch_bytes() const {
    const Piece piece = method_->largest_piece();
    const int64_t unpooled = pool_ ? piece.images * piece.rows * pool_->width * pool_->channels : 0;
    return checked_product(method_->forward_scratch_size() + unpooled, sizeof(float));
  }

  void operator()(const Buffers& data) const {
    const Convolution& shape = method_->shape;
    const int64_t height = shape.window.y.output;
    // No result depends on the cut, so small batches can be cut finer to give each thread a piece.
    constexpr double flops_per_task = 200'000;
    const int64_t all =
        std::clamp<int64_t>(static_cast<int64_t>(shape.flops() / flops_per_task), 1, worker_count());
    const int64_t panel = kernel_table().tuned.panel;
    const int64_t panels = ceil_div(shape.filters, panel);
    const int64_t tiles = ceil_div(height, kernels::tile_side);
    const int64_t most_slices = !pool_ && method_->can_split_filters() ? panels : 1;
    const int64_t slices =
        std::clamp<int64_t>(method_->splits_filters() ? all : all / (shape.batch * tiles), 1, most_slices);
    const int64_t wanted = all / slices;

    const Piece largest = method_->largest_piece();
    const int64_t images = std::clamp<int64_t>(shape.batch / wanted, 1, largest.images);
    const int64_t groups = std::min(round_up(ceil_div(shape.batch, images), wanted), shape.batch);
    // Bands have whole tiles, and a number that the threads can share evenly.
    const int64_t fewest_bands = ceil_div(tiles, ceil_div(largest.rows, kernels::tile_side));
    const int64_t bands = std::min(round_up(fewest_bands, ceil_div(wanted, groups)), tiles);

    parallel_for(slices * groups * bands, [&](int64_t task, int worker) {
      const auto image = [&](int64_t next) { return shape.batch * (task / bands % groups + next) / groups; };
      const auto row = [&](int64_t next) {
        return std::min(tiles * (task % bands + next) / bands * kernels::tile_side, height);
      };
      const auto filter = [&](int64_t next) {
        return std::min(panels * (task / (groups * bands) + next) / slices * panel, shape.filters);
      };
      run(data, image(0), {image(1) - image(0), row(0), row(1) - row(0), filter(0), filter(1) - filter(0)},
          data.worker_scratch<float>(worker));
    });
  }

 private:
  void run(const Buffers& data, int64_t image, const Piece& piece, float* scratch) const {
    const Convolution& shape = method_->shape;
    const int64_t row_size = shape.window.x.output * shape.filters;
    const int64_t pixel = image * shape.output_pixels() + piece.first_row * shape.window.x.output;
    float* y = pool_ ? scratch + method_->forward_scratch_size()
                     : data.out<float>() + pixel * shape.filters + piece.first_filter;
    method_->forward(piece, data.in<float>(0) + image * shape.input_size(), data.in<float>(1),
                     epilogue_.read(data).at(pixel, piece.first_filter), y, scratch);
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
  EpilogueSlots epilogue_;
  std::optional<kernels::Pool2x2Shape> pool_;
};

}  // namespace

Kernel forward_kernel(const std::shared_ptr<const ConvMethod>& method, const EpilogueSlots& epilogue,
                      std::optional<kernels::Pool2x2Shape> pool) {
  const Forward forward(method, epilogue, pool);
  return {forward, 0, forward.worker_scratch_bytes(), method->shape.flops()};
}

}  // namespace gradweave
