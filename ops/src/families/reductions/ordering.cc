// Ops for which the order along an axis matters: places of extremes, the top k, and running sums.
#include <cmath>
#include <numeric>

#include "compute/strided_view.h"
#include "families/axes.h"
#include "families/families.h"
#include "support/numbers.h"

namespace gradweave {
namespace {

/// Calls `visit(line, first element, worker)` for each line along the axis. Its elements lie `inner` apart.
template <class Visit>
void for_each_line(const AroundAxis& axis, const Visit& visit) {
  const int64_t grain = ceil_div(elements_per_task, std::max<int64_t>(axis.length, 1));
  parallel_ranges(axis.outer * axis.inner, grain, [&](int64_t begin, int64_t end, int worker) {
    for (int64_t line = begin; line < end; ++line) {
      visit(line, line / axis.inner * axis.length * axis.inner + line % axis.inner, worker);
    }
  });
}

AroundAxis given_axis(const OpContext& context) {
  return {context.shape(0), resolve_axis(*scalar_integer(context, 1, "the axis"), context.shape(0).rank())};
}

Infos infer_arg_extreme(const OpContext& context) {
  const DType dtype = index_dtype(context, "output_type", DType::int64);
  const Shape& shape = context.shape(0);
  require_least_rank(shape, 1, "the input");
  const std::optional<int64_t> given = scalar_integer(context, 1, "the axis");
  if (!shape.has_rank()) return {{dtype}};
  if (!given) return {{dtype, Shape::of_rank(shape.rank() - 1)}};
  const int axis = resolve_axis(*given, shape.rank());
  if (shape[axis] == 0) fail("axis {} of {} is empty", axis, shape);
  return {{dtype, without_axis(shape, axis)}};
}

Kernel prepare_arg_extreme(const OpContext& context) {
  return for_number(context.dtype(0), [&]<class T>(T) -> Kernel {
    return {[axis = given_axis(context), dtype = context.outputs[0].dtype,
             is_max = context.type == "ArgMax"](const Buffers& data) {
      for_each_line(axis, [&](int64_t line, int64_t first, int) {
        const T* x = data.in<T>(0) + first;
        // NaN never leads, as in TensorFlow.
        using Limits = std::numeric_limits<T>;
        constexpr T highest = Limits::has_infinity ? Limits::infinity() : Limits::max();
        constexpr T lowest = Limits::has_infinity ? -Limits::infinity() : Limits::lowest();
        T leader = is_max ? lowest : highest;
        int64_t best = 0;
        for (int64_t place = 0; place < axis.length; ++place) {
          const T next = x[place * axis.inner];
          if (!(is_max ? next > leader : next < leader)) continue;
          leader = next;
          best = place;
        }
        store_index(dtype, data.outputs[0], line, best);
      });
    }};
  });
}

Infos infer_top_k(const OpContext& context) {
  const DType dtype = index_dtype(context, "index_type", DType::int32);
  require_least_rank(context.shape(0), 1, "the input");
  const std::optional<int64_t> k = scalar_integer(context, 1, "k");
  const int64_t length = context.shape(0)[-1];
  if (k && (*k < 0 || (length != any && *k > length)))
    fail("cannot take the top {} of {}; ask for no more than the last axis has", *k, context.shape(0));
  const Shape top = with_dim(context.shape(0), context.shape(0).rank() - 1, k.value_or(any));
  return {{context.dtype(0), top}, {dtype, top}};
}

Kernel prepare_top_k(const OpContext& context) {
  const AroundAxis axis(context.shape(0), context.shape(0).rank() - 1);
  return for_number(context.dtype(0), [&]<class T>(T) -> Kernel {
    return {[axis, k = context.outputs[0].shape[-1], dtype = context.outputs[1].dtype](const Buffers& data) {
              for_each_line(axis, [&](int64_t line, int64_t first, int worker) {
                const T* x = data.in<T>(0) + first;
                auto* order = data.worker_scratch<int64_t>(worker);
                std::iota(order, order + axis.length, 0);
                // NaN counts as the largest, which keeps the order strict.
                std::partial_sort(order, order + k, order + axis.length, [x](int64_t a, int64_t b) {
                  if (std::isnan(x[a]) != std::isnan(x[b])) return std::isnan(x[a]);
                  return x[a] > x[b] || (!(x[b] > x[a]) && a < b);
                });
                for (int64_t rank = 0; rank < k; ++rank) {
                  data.out<T>()[line * k + rank] = x[order[rank]];
                  store_index(dtype, data.outputs[1], line * k + rank, order[rank]);
                }
              });
            },
            0, static_cast<size_t>(checked_product(axis.length, sizeof(int64_t)))};
  });
}

/// Scatters the gradient back through each winner's place in the flattened input.
Output top_k_gradient(Context c) {
  const Output x = c.input(0);
  const Output count = element_count(x);
  const Output places = reshape(range(x.graph(), 0, count, maximum(dim(x, -1), 1)), {-1, 1}) +
                        reshape(cast(c.output(1), DType::int32),
                                {floor_divide(count, maximum(dim(x, -1), 1)), dim(c.output(1), -1)});
  return reshape(segment_sum(reshape(c.gradient(), shape_of(places)), places, count), shape_of(x));
}

Infos infer_scan(const OpContext& context) {
  const std::optional<int64_t> axis = scalar_integer(context, 1, "the axis");
  if (axis && context.shape(0).has_rank()) resolve_axis(*axis, context.shape(0).rank());
  return infer_like_input(context);
}

Kernel prepare_scan(const OpContext& context) {
  return for_number(context.dtype(0), [&]<class T>(T) -> Kernel {
    // Wide enough not to drift, and for integers free to wrap.
    using Total = std::conditional_t<std::is_integral_v<T>, uint64_t, double>;
    return {[axis = given_axis(context), is_sum = context.type == "Cumsum",
             exclusive = context.attrs.get("exclusive", false),
             reverse = context.attrs.get("reverse", false)](const Buffers& data) {
      for_each_line(axis, [&](int64_t, int64_t first, int) {
        Total total = is_sum ? 0 : 1;
        for (int64_t step = 0; step < axis.length; ++step) {
          const int64_t place = first + (reverse ? axis.length - 1 - step : step) * axis.inner;
          const Total before = total;
          total = is_sum ? total + data.in<T>(0)[place] : total * data.in<T>(0)[place];
          data.out<T>()[place] = static_cast<T>(exclusive ? before : total);
        }
      });
    }};
  });
}

Output sum_backwards(Context c, const Output& terms) {
  const Attrs& attrs = c.node.attrs();
  return make("Cumsum", {terms, c.input(1)},
              {{"exclusive", attrs.get("exclusive", false)}, {"reverse", !attrs.get("reverse", false)}});
}

constexpr std::string_view along_axis = "T:number, const Tidx:index";

}  // namespace

Family ordering_ops() {
  static constexpr OpDef ops[] = {
      {.type = "ArgMax",
       .inputs = along_axis,
       .infer = infer_arg_extreme,
       .prepare = prepare_arg_extreme,
       .gradient = not_differentiable},
      {.type = "ArgMin",
       .inputs = along_axis,
       .infer = infer_arg_extreme,
       .prepare = prepare_arg_extreme,
       .gradient = not_differentiable},
      {.type = "TopKV2",
       .inputs = "T:number, const Tk:index",
       .infer = infer_top_k,
       .prepare = prepare_top_k,
       .gradient = top_k_gradient},
      {.type = "Cumsum",
       .inputs = along_axis,
       .infer = infer_scan,
       .prepare = prepare_scan,
       .gradient = [](Context c) { return sum_backwards(c, c.gradient()); }},
      // As in TensorFlow, an element that is zero gets no gradient.
      {.type = "Cumprod",
       .inputs = along_axis,
       .infer = infer_scan,
       .prepare = prepare_scan,
       .gradient =
           [](Context c) { return divide_no_nan(sum_backwards(c, c.output() * c.gradient()), c.input(0)); }},
  };
  return ops;
}

Output argmax(const Output& x, int axis, std::string_view name) {
  return make("ArgMax", {x, integer(x.graph(), axis)}, {{"output_type", DType::int64}}, name);
}

Output argmin(const Output& x, int axis, std::string_view name) {
  return make("ArgMin", {x, integer(x.graph(), axis)}, {{"output_type", DType::int64}}, name);
}

TopK top_k(const Output& x, int64_t k, std::string_view name) {
  const Node node = make_node("TopKV2", {x, integer(x.graph(), k)}, {}, name);
  return {node.output(0), node.output(1)};
}

Output cumsum(const Output& x, int axis, CumsumOptions options, std::string_view name) {
  return make("Cumsum", {x, integer(x.graph(), axis)},
              {{"exclusive", options.exclusive}, {"reverse", options.reverse}}, name);
}

}  // namespace gradweave
