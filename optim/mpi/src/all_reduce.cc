// The op that sums or averages tensors over the ranks. Input 0 is this rank's number of rows, and output k is
// the result for input k + 1.
#include "all_reduce.h"

#include <gradweave/core/op.h>

#include "communicator.h"
#include "core/arithmetic.h"

namespace gradweave::mpi {
namespace {

/// Large enough that a message's latency does not count, and small enough to stay in a core's cache.
constexpr int64_t bucket_bytes = 512 << 10;

/// A run of one tensor's elements.
struct Piece {
  size_t tensor;
  int64_t begin;
  int64_t count;
};

/// What travels in one message.
using Bucket = std::vector<Piece>;

/// Lays the tensors end to end and cuts them into buckets, so small ones share a message.
std::vector<Bucket> fill_buckets(std::span<const TensorInfo> tensors, int64_t capacity) {
  std::vector<Bucket> buckets;
  int64_t room = 0;
  for (size_t tensor = 0; tensor < tensors.size(); ++tensor) {
    for (int64_t begin = 0, size = tensors[tensor].shape.size(); begin < size;) {
      if (room == 0) {
        buckets.emplace_back();
        room = capacity;
      }
      const int64_t count = std::min(room, size - begin);
      buckets.back().push_back({tensor, begin, count});
      begin += count;
      room -= count;
    }
  }
  return buckets;
}

template <class T>
void reduce_bucket(const Bucket& bucket, T weight, const Buffers& data) {
  // A single piece is summed where its result belongs.
  const bool is_packed = bucket.size() > 1;
  T* const message = is_packed ? data.scratch<T>() : data.out<T>(bucket[0].tensor) + bucket[0].begin;
  T* end = message;
  for (const Piece& piece : bucket) {
    const T* own = data.in<T>(piece.tensor + 1) + piece.begin;
    // The mean of no rows is NaN, which no weight would cancel.
    end = weight == 0 ? std::fill_n(end, piece.count, T{0})
                      : std::transform(own, own + piece.count, end, [weight](T one) { return one * weight; });
  }
  add_up(std::span(message, end));
  if (!is_packed) return;
  for (const T* next = message; const Piece& piece : bucket) {
    std::copy_n(next, piece.count, data.out<T>(piece.tensor) + piece.begin);
    next += piece.count;
  }
}

template <class T>
Kernel prepare_for(const OpContext& context) {
  const bool takes_mean = context.attrs.get<bool>("mean");
  uint64_t signature = mix_hash(sizeof(T), takes_mean);
  for (const TensorInfo& output : context.outputs)
    signature = mix_hash(signature, hash_text(to_string(output.shape)));
  return {[buckets = fill_buckets(context.outputs, bucket_bytes / sizeof(T)), takes_mean,
           signature](const Buffers& data) {
            const double rows = *data.in<int32_t>(0);
            const double all_rows = meet(Purpose::all_reduce, signature, rows);
            const auto weight = static_cast<T>(rows == 0 ? 0 : takes_mean ? rows / all_rows : 1);
            for (const Bucket& bucket : buckets) reduce_bucket(bucket, weight, data);
          },
          bucket_bytes};
}

Kernel prepare(const OpContext& context) {
  return context.dtype(1) == DType::float32 ? prepare_for<float>(context) : prepare_for<double>(context);
}

std::vector<TensorInfo> infer(const OpContext& context) {
  std::vector<TensorInfo> outputs;
  for (const TensorInfo& input : context.inputs.subspan(1)) outputs.push_back({input.dtype, input.shape});
  return outputs;
}

constexpr OpDef op{.type = detail::all_reduce_type,
                   .inputs = "int32, T:float...",
                   .infer = infer,
                   .prepare = prepare,
                   .kind = OpKind::stateful,
                   .can_fail = true};

}  // namespace

Node all_reduce(const Output& rows, const std::vector<Output>& values, detail::Combine how) {
  std::vector<Output> inputs{rows};
  inputs.insert(inputs.end(), values.begin(), values.end());
  return rows.graph().add(op, inputs, {{"mean", how == detail::Combine::mean}});
}

}  // namespace gradweave::mpi
