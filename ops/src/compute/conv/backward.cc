// The gradients of a convolution's input, filter and bias as one step. A few images at a time, it takes the
// incoming gradient through the ReLU's gate and the pool, in scratch. The sums over the batch are made in
// chunks that the shapes alone decide, and the chunks are added in order. The team shares the chunks, or, if
// they are too few, the work within each.
#include "compute/conv/backward.h"

#include <bit>
#include <utility>

#include "compute/conv/convolution.h"
#include "compute/conv/pooled_filter.h"
#include "compute/pooling.h"
#include "compute/reduction.h"

namespace gradweave {
namespace {

class Backward {
 public:
  Backward(std::shared_ptr<const ConvMethod> method, const BackwardSlots& slots, const Shape& incoming)
      : method_(std::move(method)),
        shape_(method_->shape),
        slots_(slots),
        pool_(pool2x2_shape(shape_.output, incoming)),
        incoming_size_(count_between(incoming, 1, 4)),
        images_(method_->largest_piece().images) {
    const bool has_filter = slots.dfilter >= 0;
    if (has_filter && slots.winners >= 0) from_winners_ = PooledFilterGradient::find(shape_, pool_);
    method_sums_filter_ = has_filter && !from_winners_;
    if (has_filter) part_size_ = from_winners_ ? from_winners_->sums_size() : shape_.filter.size();
    chunks_ = std::max(ceil_div(shape_.batch, images_), std::min<int64_t>(shape_.batch, 2));
    if (has_filter || slots.dbias >= 0)
      chunks_ = std::min<int64_t>(std::bit_floor<uint64_t>(chunks_), most_filter_chunks);

    const auto reserve = [&](bool is_needed, int64_t size) {
      return std::exchange(scratch_.size, checked_sum(scratch_.size, is_needed ? round_up(size, 16) : 0));
    };
    reserve(true, std::max(method_->scratch_size(), from_winners_ ? from_winners_->scratch_size() : 0));
    scratch_.sums = reserve(method_sums_filter_, method_->sums_size());
    scratch_.gated = reserve(slots.gate >= 0, images_ * incoming_size_);
    scratch_.unpooled = reserve(slots.winners >= 0, images_ * shape_.output_size());
    scratch_.bias = reserve(slots.dbias >= 0, shape_.filters);
  }

  Kernel kernel() const {
    return {*this, checked_product(chunks_ + 1, part_size_ + shape_.filters) * sizeof(float),
            scratch_.size * sizeof(float), shape_.flops() * ((slots_.dx >= 0) + (slots_.dfilter >= 0))};
  }

  void operator()(const Buffers& data) const {
    const auto run = [&](int64_t chunk, int worker) {
      run_chunk(data, chunk, data.worker_scratch<float>(worker));
    };
    // Within a chunk, each loop must still repay its signals.
    constexpr double least_flops_per_chunk = 2e6;
    const int64_t workers = worker_count();
    const double piece_flops =
        shape_.flops() / static_cast<double>(std::max(chunks_, shape_.batch / images_));
    if (2 * chunks_ <= workers && (chunks_ == 1 || !from_winners_) &&
        piece_flops > least_flops_per_chunk * static_cast<double>(chunks_)) {
      for (int64_t chunk = 0; chunk < chunks_; ++chunk) run(chunk, 0);
    } else {
      parallel_for(chunks_, run);
    }
    if (slots_.dfilter >= 0) {
      float* total = from_winners_ ? filter_part(data, chunks_) : data.out<float>(slots_.dfilter);
      sum_parts(DType::float32, filter_part(data, 0), total, chunks_, part_size_);
      if (from_winners_) from_winners_->finish_sums(total, data.out<float>(slots_.dfilter));
    }
    if (slots_.dbias >= 0)
      sum_parts(DType::float32, bias_part(data, 0), data.outputs[slots_.dbias], chunks_, shape_.filters);
  }

 private:
  /// Offsets in a worker's scratch, whose start is the method's own.
  struct Scratch {
    int64_t sums = 0;
    int64_t gated = 0;
    int64_t unpooled = 0;
    int64_t bias = 0;
    int64_t size = 0;
  };

  float* filter_part(const Buffers& data, int64_t chunk) const {
    return data.scratch<float>() + chunk * part_size_;
  }
  float* bias_part(const Buffers& data, int64_t chunk) const {
    return filter_part(data, chunks_ + 1) + chunk * shape_.filters;
  }

  /// In short runs, so that the sums over a large image do not drift.
  void add_pixels(const float* dy, int64_t pixels, float* totals, float* sums) const {
    constexpr int64_t longest_run = 1024;
    const int64_t filters = shape_.filters;
    for (int64_t first = 0; first < pixels; first += longest_run) {
      sum_.columns(dy + first * filters, sums, std::min(longest_run, pixels - first), filters, filters);
      std::transform(sums, sums + filters, totals, totals, std::plus());
    }
  }

  void run_chunk(const Buffers& data, int64_t chunk, float* scratch) const {
    const int64_t begin = shape_.batch * chunk / chunks_;
    const int64_t length = shape_.batch * (chunk + 1) / chunks_ - begin;
    std::fill_n(bias_part(data, chunk), shape_.filters, 0.0F);
    if (from_winners_) std::fill_n(filter_part(data, chunk), part_size_, 0.0F);
    for (int64_t index = 0, pieces = ceil_div(length, images_); index < pieces; ++index) {
      const int64_t image = begin + length * index / pieces;
      run_piece(data, chunk, image,
                {.images = begin + length * (index + 1) / pieces - image, .resumes = index > 0}, scratch);
    }
    if (method_sums_filter_) method_->finish_sums(scratch + scratch_.sums, filter_part(data, chunk));
  }

  void run_piece(const Buffers& data, int64_t chunk, int64_t image, BackwardPiece piece,
                 float* scratch) const {
    const int64_t count = piece.images * incoming_size_;
    const float* dy = data.in<float>(0) + image * incoming_size_;
    if (slots_.gate >= 0) {
      share_evenly(count, 1024, [&](int64_t begin, int64_t end) {
        const void* operands[] = {dy + begin, data.in<float>(slots_.gate) + image * incoming_size_ + begin};
        gate_(operands, scratch + scratch_.gated + begin, end - begin, 0);
      });
      dy = scratch + scratch_.gated;
    }
    if (slots_.dbias >= 0)
      add_pixels(dy, count / shape_.filters, bias_part(data, chunk), scratch + scratch_.bias);

    const auto input = [&](int64_t index) {
      return data.in<float>(slots_.x) + (image + index) * shape_.input_size();
    };
    const auto winners = [&](int64_t index) {
      return data.in<uint8_t>(slots_.winners) + (image + index) * incoming_size_;
    };
    for (int64_t index = 0; from_winners_ && index < piece.images; ++index) {
      from_winners_->add_image(input(index), dy + index * incoming_size_, winners(index),
                               filter_part(data, chunk), scratch);
    }
    if (slots_.dx < 0 && !method_sums_filter_) return;

    piece.dy = slots_.winners < 0 ? dy : scratch + scratch_.unpooled;
    parallel_for(slots_.winners >= 0 ? piece.images : 0, [&](int64_t index, int) {
      kernel_table().tuned.unpool2x2(pool_, dy + index * incoming_size_, winners(index),
                                     scratch + scratch_.unpooled + index * shape_.output_size());
    });
    if (slots_.dx >= 0) {
      piece.filter = data.in<float>(slots_.filter);
      piece.dx = data.out<float>(slots_.dx) + image * shape_.input_size();
    }
    if (method_sums_filter_) {
      piece.x = input(0);
      piece.filter_sums = scratch + scratch_.sums;
    }
    method_->backward(piece, scratch);
  }

  std::shared_ptr<const ConvMethod> method_;
  const Convolution& shape_;
  BackwardSlots slots_;
  kernels::Pool2x2Shape pool_;
  int64_t incoming_size_;
  /// In one piece.
  int64_t images_;
  /// Who sums the filter's gradient, if it is wanted, and the size of one chunk's sums.
  std::optional<PooledFilterGradient> from_winners_;
  bool method_sums_filter_ = false;
  int64_t part_size_ = 0;
  int64_t chunks_ = 0;
  Scratch scratch_;
  kernels::MapFunction gate_ = kernel_table().find_map("ReluGrad", DType::float32);
  kernels::Reduction sum_ = kernel_table().find_reduction("Sum", DType::float32);
};

}  // namespace

Kernel backward_kernel(std::shared_ptr<const ConvMethod> method, const BackwardSlots& slots,
                       const Shape& incoming) {
  return Backward(std::move(method), slots, incoming).kernel();
}

}  // namespace gradweave
