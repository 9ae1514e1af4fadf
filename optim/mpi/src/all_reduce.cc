// The two ops that sum or average tensors over the ranks.
//
//     AllReduceStart   the start before it, this rank's rows, values   ->  the number of its parcel
//     AllReduce        that number, the same values                    ->  their sums or means
//
// The first runs as soon as its values exist, so that they travel while the backward pass goes on.
#include "all_reduce.h"

#include <numeric>
#include <utility>

#include "communicator.h"
#include "core/arithmetic.h"
#include "core/program.h"

namespace gradweave::mpi {
namespace {

/// One start's values, end to end. They are not in the run's own memory, which a failed run gives up while
/// they may still be under way.
struct Parcel {
  Tensor own;
  Tensor sums;
  double all_rows = 0;
  bool is_unclaimed = false;
  std::exception_ptr failure;
};

/// Is never destroyed, since MPI may point into it after a timeout.
Parcel& parcel(int32_t number) {
  static auto& parcels = *new std::map<int32_t, Parcel>;
  return parcels[number];
}

std::vector<int64_t> sizes_of(std::span<const TensorInfo> values) {
  std::vector<int64_t> sizes;
  for (const TensorInfo& value : values) sizes.push_back(value.shape.size());
  return sizes;
}

template <class T>
Kernel prepare_start(const OpContext& context) {
  const bool takes_mean = context.attrs.get<bool>("mean");
  uint64_t signature = mix_hash(sizeof(T), takes_mean);
  for (const TensorInfo& value : context.inputs.subspan(2))
    signature = mix_hash(signature, hash_text(to_string(value.shape)));
  return {[=, sizes = sizes_of(context.inputs.subspan(2)), early = context.attrs.get<bool>("early"),
           number = static_cast<int32_t>(context.attrs.get<int64_t>("parcel"))](const Buffers& data) {
    Parcel& own = parcel(*data.out<int32_t>() = number);
    if (std::exchange(own.is_unclaimed, true)) finish_posted();
    if (own.failure) std::rethrow_exception(own.failure);
    const Shape shape{std::accumulate(sizes.begin(), sizes.end(), int64_t{0})};
    if (!own.own || own.own.shape() != shape || own.own.dtype() != dtype_of<T>()) {
      own.own = Tensor::uninitialized(dtype_of<T>(), shape);
      own.sums = Tensor::uninitialized(dtype_of<T>(), shape);
    }
    const int32_t rows = *data.in<int32_t>(1);
    const auto weighted = [weight = static_cast<T>(takes_mean ? rows : 1)](T one) { return one * weight; };
    T* end = own.own.values<T>().data();
    for (size_t input = 2; const int64_t size : sizes) {
      const T* values = data.in<T>(input++);
      // The mean of no rows is NaN, which no weight would cancel.
      end = rows == 0 ? std::fill_n(end, size, T{0}) : std::transform(values, values + size, end, weighted);
    }
    post(
        [&own, signature, rows] {
          try {
            own.all_rows = meet(Purpose::all_reduce, signature, rows);
            add_up(own.own, own.sums);
          } catch (...) {
            own.failure = std::current_exception();
          }
        },
        early);
  }};
}

template <class T>
Kernel prepare_finish(const OpContext& context) {
  return {[sizes = sizes_of(context.outputs),
           takes_mean = context.attrs.get<bool>("mean")](const Buffers& data) {
    finish_posted();
    Parcel& own = parcel(*data.in<int32_t>(0));
    own.is_unclaimed = false;
    if (own.failure) std::rethrow_exception(own.failure);
    const auto share = [factor = static_cast<T>(takes_mean ? 1 / std::max(own.all_rows, 1.0) : 1)](T sum) {
      return sum * factor;
    };
    const T* sums = own.sums.values<T>().data();
    for (size_t output = 0; const int64_t size : sizes) {
      std::transform(sums, sums + size, data.out<T>(output++), share);
      sums += size;
    }
  }};
}

/// It stays behind the steps with effects that it was behind, so all ranks keep one order of exchanges.
void start_early(plan::Rewriter& rewriter) {
  plan::Step& start = *rewriter.step;
  int position = 0;
  for (const plan::Value& input : start.inputs) {
    if (input.step->kind == plan::StepKind::constant) input.step->position = 0;
    position = std::max(position, input.step->position);
  }
  for (const plan::Step& other : rewriter.program().steps()) {
    if (other.alive && other.op && other.op->kind == OpKind::stateful && other.id < start.id &&
        !other.is_write())
      position = std::max(position, other.position);
  }
  start.position = std::min(start.position, position);
}

void finish_in_place(plan::Rewriter& rewriter) {
  plan::Step& finish = *rewriter.step;
  finish.in_place.clear();
  for (int output = 0; output < std::ssize(finish.outputs); ++output)
    finish.in_place.emplace_back(output, output + 1);
}

/// Each rank's gradients are going to be averaged by rows too, which makes a mean its own transpose.
Output all_reduce_gradient(const GradientContext& context) {
  const Output& gradient = context.gradient(context.wanted - 1);
  if (!gradient) return {};
  return all_reduce(context.input(0).node().input(1), {gradient},
                    context.node.attrs().get<bool>("mean") ? detail::Combine::mean : detail::Combine::sum)[0];
}

std::vector<TensorInfo> infer_start(const OpContext&) { return {{DType::int32, {}}}; }

std::vector<TensorInfo> infer_finish(const OpContext& context) {
  std::vector<TensorInfo> outputs;
  for (const TensorInfo& input : context.inputs.subspan(1)) outputs.push_back({input.dtype, input.shape});
  return outputs;
}

template <auto for_floats, auto for_doubles>
Kernel by_dtype(const OpContext& context) {
  return context.inputs.back().dtype == DType::float32 ? for_floats(context) : for_doubles(context);
}

constexpr OpDef start_op{.type = "AllReduceStart",
                         .inputs = "int32, int32, T:float...",
                         .infer = infer_start,
                         .prepare = by_dtype<prepare_start<float>, prepare_start<double>>,
                         .gradient = not_differentiable,
                         .kind = OpKind::stateful,
                         .can_fail = true,
                         .rewrite = start_early};

constexpr OpDef finish_op{.type = "AllReduce",
                          .inputs = "int32, T:float...",
                          .infer = infer_finish,
                          .prepare = by_dtype<prepare_finish<float>, prepare_finish<double>>,
                          .gradient = all_reduce_gradient,
                          .kind = OpKind::stateful,
                          .can_fail = true,
                          .rewrite = finish_in_place};

/// The places of the values, in the order in which they are computed, cut into parcels.
std::vector<std::vector<size_t>> pack_parcels(const std::vector<Output>& values) {
  // Each costs a round trip more.
  constexpr int64_t least_elements = 256 << 10, most_parcels = 16;
  const auto size = [&](size_t place) { return std::max<int64_t>(values[place].shape().size(), 0); };
  std::vector<size_t> places(values.size());
  std::iota(places.begin(), places.end(), 0);
  std::ranges::stable_sort(places, {}, [&](size_t place) { return values[place].node().id(); });
  int64_t total = 0;
  for (const size_t place : places) total += size(place);
  std::vector<std::vector<size_t>> parcels;
  for (int64_t room = 0; const size_t place : places) {
    if (room <= 0) {
      parcels.emplace_back();
      room = std::max(least_elements, total / most_parcels);
    }
    parcels.back().push_back(place);
    room -= size(place);
  }
  return parcels;
}

}  // namespace

std::vector<Output> all_reduce(const Output& rows, std::vector<Output> values, detail::Combine how) {
  const Graph graph = rows.graph();
  const bool takes_mean = how == detail::Combine::mean;
  const std::vector<std::vector<size_t>> parcels = pack_parcels(values);
  const auto with_values = [&](std::vector<Output> inputs, const std::vector<size_t>& places) {
    for (const size_t place : places) inputs.push_back(values[place]);
    return inputs;
  };
  std::vector<Output> starts;
  for (const std::vector<size_t>& places : parcels) {
    const Attrs attrs{
        {"mean", takes_mean}, {"early", &places != &parcels.back()}, {"parcel", int64_t{graph.node_count()}}};
    starts.push_back(
        graph.add(start_op, with_values({starts.empty() ? rows : starts.back(), rows}, places), attrs)
            .output());
  }
  for (auto start = starts.begin(); const std::vector<size_t>& places : parcels) {
    const Node finish = graph.add(finish_op, with_values({*start++}, places), {{"mean", takes_mean}});
    for (int output = 0; const size_t place : places) values[place] = finish.output(output++);
  }
  return values;
}

}  // namespace gradweave::mpi
