#include "compute/attention.h"

#include <cmath>
#include <utility>

#include "compute/isa.h"

namespace gradweave {
namespace {

constexpr int64_t query_block = 48;

/// What the result and the gradients share: the probabilities of one block of queries.
class AttentionBlocks {
 public:
  explicit AttentionBlocks(Attention attention) : shape(std::move(attention)) {
    packed_keys_ = reserve(shape.key_width * round_up(shape.keys, tuned.panel));
    probabilities_ = reserve(query_block * shape.keys);
    if (!shape.mask || !shape.mask->chain) return;
    mask_rows_ = reserve(query_block * shape.keys);
    chain_scratch_ = reserve(static_cast<int64_t>(shape.mask->chain->finish() / sizeof(float)));
  }

  /// Returns the place of so many more floats in each worker's scratch.
  int64_t reserve(int64_t count) {
    return std::exchange(scratch_size, checked_sum(scratch_size, round_up(count, 16)));
  }
  int64_t batches() const { return std::ssize(shape.q.offsets); }
  double flops(int64_t width) const {
    return 2.0 * static_cast<double>(batches() * shape.queries) * static_cast<double>(shape.keys * width);
  }

  /// Packs `rows` by `columns` of one matrix as the second factor of a product, or its transpose.
  kernels::Panels pack(const float* first, const MatrixBatch& from, int64_t rows, int64_t columns,
                       bool transposed, float* to) const {
    const bool is_stored_by_rows = from.column_stride == 1;
    const int64_t depth = transposed ? columns : rows;
    shape.format->pack(
        {first, is_stored_by_rows ? from.row_stride : from.column_stride, is_stored_by_rows == transposed},
        depth, transposed ? rows : columns, to);
    return {to, tuned.panel, shape.format->words(depth) * tuned.panel};
  }

  kernels::Panels pack_keys(const Buffers& data, int64_t batch, float* scratch) const {
    return pack(data.in<float>(1) + shape.k.offsets[batch], shape.k, shape.keys, shape.key_width, true,
                scratch + packed_keys_);
  }

  /// The keys after the first `length` are hidden from all of the block's queries.
  struct Block {
    kernels::Scores scores;
    const float* q;
    float* probabilities;
  };

  Block weigh(const Buffers& data, int64_t batch, int64_t first, const kernels::Panels& keys,
              float* scratch) const {
    Block block{{std::min(query_block, shape.queries - first), shape.keys, shape.scale, nullptr, 0},
                data.in<float>(0) + shape.q.offsets[batch] + first * shape.q.row_stride,
                scratch + probabilities_};
    if (shape.mask) read_mask(data, batch, first, block.scores, scratch);
    shape.format->multiply({.a = block.q,
                            .a_rows = {shape.q.row_stride},
                            .a_depth = {shape.q.column_stride},
                            .b = keys,
                            .c = block.probabilities,
                            .c_rows = {block.scores.length},
                            .rows = block.scores.rows,
                            .columns = block.scores.length,
                            .depth = shape.key_width});
    tuned.attention_softmax(block.scores, block.probabilities);
    for (int64_t row = 0; shape.zeroes_nan && row < block.scores.rows; ++row) {
      // One NaN reaches the whole row through its sum.
      float* weights = block.probabilities + row * block.scores.length;
      if (std::isnan(*weights)) std::fill_n(weights, block.scores.length, 0.0F);
    }
    return block;
  }

  const kernels::Tuned& tuned = kernel_table().tuned;
  Attention shape;
  int64_t scratch_size = 0;

 private:
  void read_mask(const Buffers& data, int64_t batch, int64_t first, kernels::Scores& scores,
                 float* scratch) const {
    const AttentionMask& mask = *shape.mask;
    const int64_t begin = mask.rows.offsets[batch] + first * mask.rows.row_stride;
    const int64_t rows = mask.rows.row_stride == 0 ? 1 : scores.rows;
    scores.mask_stride = mask.rows.row_stride;
    scores.mask = mask.chain ? scratch + mask_rows_ : data.in<float>(mask.first_input) + begin;
    if (mask.chain) {
      mask.chain->run(data.inputs.subspan(mask.first_input), std::array<void*, 1>{scratch + mask_rows_},
                      begin, begin, begin + rows * shape.keys,
                      reinterpret_cast<std::byte*>(scratch + chain_scratch_));
    }
    scores.length = tuned.visible_keys(scores);
  }

  int64_t packed_keys_ = 0;
  int64_t probabilities_ = 0;

  int64_t mask_rows_ = 0;
  int64_t chain_scratch_ = 0;
};

class AttentionBackward {
 public:
  AttentionBackward(Attention attention, AttentionGradients gradients)
      : blocks_(std::move(attention)), gradients_(std::move(gradients)) {
    const Attention& shape = blocks_.shape;
    const int64_t panel = blocks_.tuned.panel;
    keys_ = blocks_.reserve(shape.keys * round_up(shape.key_width, panel));
    values_ = blocks_.reserve(shape.value_width * round_up(shape.keys, panel));
    slopes_ = blocks_.reserve(query_block * shape.keys);
    factor_ = blocks_.reserve(query_block * round_up(std::max(shape.key_width, shape.value_width), panel));
  }

  Kernel kernel() const {
    return {*this, 0, blocks_.scratch_size * sizeof(float),
            2 * blocks_.flops(blocks_.shape.key_width + blocks_.shape.value_width)};
  }

  void operator()(const Buffers& data) const {
    parallel_for(blocks_.batches(),
                 [&](int64_t batch, int worker) { run(data, batch, data.worker_scratch<float>(worker)); });
  }

 private:
  void run(const Buffers& data, int64_t batch, float* scratch) const {
    const Attention& shape = blocks_.shape;
    const kernels::Tuned& tuned = blocks_.tuned;
    const auto& incoming = gradients_.incoming;
    const auto& results = gradients_.results;
    std::array<float*, 3> targets{};
    for (size_t which = 0, output = 0; which < 3; ++which) {
      if (results[which]) targets[which] = data.out<float>(output++) + results[which]->offsets[batch];
    }
    const std::array widths{shape.key_width, shape.key_width, shape.value_width};
    const kernels::Panels transposed_keys = blocks_.pack_keys(data, batch, scratch);
    const kernels::Panels keys = blocks_.pack(data.in<float>(1) + shape.k.offsets[batch], shape.k, shape.keys,
                                              shape.key_width, false, scratch + keys_);
    const kernels::Panels transposed_values =
        blocks_.pack(data.in<float>(2) + shape.v.offsets[batch], shape.v, shape.keys, shape.value_width, true,
                     scratch + values_);
    for (const int which : {1, 2}) {
      for (int64_t key = 0; targets[which] && key < shape.keys; ++key)
        std::fill_n(targets[which] + key * results[which]->row_stride, widths[which], 0.0F);
    }

    for (int64_t first = 0; first < shape.queries; first += query_block) {
      const AttentionBlocks::Block block = blocks_.weigh(data, batch, first, transposed_keys, scratch);
      const int64_t rows = block.scores.rows;
      const int64_t length = block.scores.length;
      // Adds weights' factor to the gradient of the keys or the values.
      const auto add_to = [&](int which, const float* weights, const float* factor,
                              const MatrixBatch& layout) {
        if (!targets[which]) return;
        shape.format->multiply(
            {.a = weights,
             .a_depth = {length},
             .b = blocks_.pack(factor, layout, rows, widths[which], false, scratch + factor_),
             .c = targets[which],
             .c_rows = {results[which]->row_stride},
             .rows = length,
             .columns = widths[which],
             .depth = rows,
             .adds = true});
      };
      const float* dy = data.in<float>(3) + incoming.offsets[batch] + first * incoming.row_stride;
      add_to(2, block.probabilities, dy, incoming);
      if (!targets[0] && !targets[1]) continue;

      float* slopes = scratch + slopes_;
      shape.format->multiply({.a = dy,
                              .a_rows = {incoming.row_stride},
                              .a_depth = {incoming.column_stride},
                              .b = transposed_values,
                              .c = slopes,
                              .c_rows = {length},
                              .rows = rows,
                              .columns = length,
                              .depth = shape.value_width});
      tuned.attention_softmax_gradient(block.scores, block.probabilities, slopes);
      add_to(1, slopes, block.q, shape.q);
      if (!targets[0]) continue;
      shape.format->multiply({.a = slopes,
                              .a_rows = {length},
                              .b = keys,
                              .c = targets[0] + first * results[0]->row_stride,
                              .c_rows = {results[0]->row_stride},
                              .rows = rows,
                              .columns = shape.key_width,
                              .depth = length});
    }
  }

  AttentionBlocks blocks_;
  AttentionGradients gradients_;
  /// Places in the scratch.
  int64_t keys_ = 0;
  int64_t values_ = 0;
  int64_t slopes_ = 0;
  int64_t factor_ = 0;
};

}  // namespace

Kernel attention_kernel(Attention attention, MatrixBatch result) {
  AttentionBlocks blocks(std::move(attention));
  const int64_t packed_values =
      blocks.reserve(blocks.shape.keys * round_up(blocks.shape.value_width, blocks.tuned.panel));
  // Each task packs the keys and values. It takes every so many blocks, since a causal mask makes late ones
  // dear.
  constexpr int64_t queries_per_task = 6 * query_block;
  const int64_t turns = ceil_div(blocks.shape.queries, queries_per_task);
  return {[blocks, result = std::move(result), packed_values, turns](const Buffers& data) {
            const Attention& shape = blocks.shape;
            parallel_for(blocks.batches() * turns, [&](int64_t task, int worker) {
              const int64_t batch = task / turns;
              auto* scratch = data.worker_scratch<float>(worker);
              const kernels::Panels keys = blocks.pack_keys(data, batch, scratch);
              const kernels::Panels values =
                  blocks.pack(data.in<float>(2) + shape.v.offsets[batch], shape.v, shape.keys,
                              shape.value_width, false, scratch + packed_values);
              for (int64_t first = task % turns * query_block; first < shape.queries;
                   first += turns * query_block) {
                const AttentionBlocks::Block block = blocks.weigh(data, batch, first, keys, scratch);
                shape.format->multiply(
                    {.a = block.probabilities,
                     .a_rows = {block.scores.length},
                     .b = values,
                     .c = data.out<float>() + result.offsets[batch] + first * result.row_stride,
                     .c_rows = {result.row_stride},
                     .rows = block.scores.rows,
                     .columns = shape.value_width,
                     .depth = block.scores.length});
              }
            });
          },
          0, blocks.scratch_size * sizeof(float),
          blocks.flops(blocks.shape.key_width + blocks.shape.value_width)};
}

Kernel attention_gradient_kernel(Attention attention, AttentionGradients gradients) {
  return AttentionBackward(std::move(attention), std::move(gradients)).kernel();
}

}  // namespace gradweave
