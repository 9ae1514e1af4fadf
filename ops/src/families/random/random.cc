// Random tensors. Element i of a draw depends on the stream, the draw's number and i alone.
#include <cmath>
#include <numbers>

#include "compute/isa.h"
#include "families/families.h"
#include "support/numbers.h"
#include "support/shape_rules.h"

namespace gradweave {
namespace {

constexpr int64_t draws_per_task = 128 * kernels::random_block;

Infos infer_random(const OpContext& context) {
  const auto dtype = context.attrs.get<DType>("dtype");
  if (!is_floating(dtype)) fail("can draw float32 or float64, not {}", dtype);
  return {{dtype, context.spelled_shape(0)}};
}

/// Box and Muller's transform of pairs of uniform numbers. `count` is even.
template <class T>
void draw_normal(uint64_t key, uint64_t draw, int64_t first, T* values, int64_t count) {
  real_kernels<T>().uniform(key, draw, first, values, count);
  for (int64_t index = 0; index < count; index += 2) {
    const T radius = std::sqrt(-2 * std::log(1 - values[index]));
    const T angle = 2 * std::numbers::pi_v<T> * values[index + 1];
    values[index] = radius * std::cos(angle);
    values[index + 1] = radius * std::sin(angle);
  }
}

/// Takes the numbers within `bound` from as many normal ones as that needs.
template <class T>
void draw_normal_within(T bound, const Buffers& data, int64_t first, int64_t count) {
  constexpr int64_t batch = 4 * kernels::random_block;
  T candidates[batch];
  T* values = data.out<T>() + first;
  const uint64_t key = mix_hash(data.random_key, first);
  for (int64_t done = 0, used = 0; done < count; used += batch) {
    draw_normal(key, data.random_counter, used, candidates, batch);
    for (int64_t index = 0; index < batch && done < count; ++index) {
      if (std::abs(candidates[index]) <= bound) values[done++] = candidates[index];
    }
  }
}

Kernel prepare_random(const OpContext& context) {
  return for_real(context.outputs[0].dtype, [&]<class T>(T) -> Kernel {
    const T bound = context.type == "TruncatedNormal" ? 2 : std::numeric_limits<T>::infinity();
    return {[count = context.outputs[0].shape.size(), bound,
             is_uniform = context.type == "RandomUniform"](const Buffers& data) {
      parallel_ranges(count, draws_per_task, [&](int64_t begin, int64_t end, int) {
        if (!is_uniform) return draw_normal_within(bound, data, begin, end - begin);
        real_kernels<T>().uniform(data.random_key, data.random_counter, begin, data.out<T>() + begin,
                                  end - begin);
      });
    }};
  });
}

Infos infer_categorical(const OpContext& context) {
  const Shape logits = with_rank(context.shape(0), 2, "the logits");
  const std::optional<int64_t> count = scalar_integer(context, 1, "the count");
  if (count && *count < 0) fail("the count cannot be negative: {}", *count);
  if (logits[1] == 0) fail("there must be at least one class");
  return {{index_dtype(context, "output_dtype", DType::int64), {logits[0], count.value_or(any)}}};
}

Kernel prepare_categorical(const OpContext& context) {
  const int64_t classes = context.shape(0)[1];
  const TensorInfo& output = context.outputs[0];
  return for_real(context.dtype(0), [&]<class T>(T) -> Kernel {
    return {[classes, rows = output.shape[0], count = output.shape[1],
             dtype = output.dtype](const Buffers& data) {
              auto* totals = data.scratch<double>();
              double* draws = totals + classes;
              real_kernels<double>().uniform(data.random_key, data.random_counter, 0, draws, rows * count);
              for (int64_t row = 0; row < rows; ++row) {
                const T* logits = data.in<T>(0) + row * classes;
                const double largest = *std::max_element(logits, logits + classes);
                double total = 0;
                for (int64_t place = 0; place < classes; ++place)
                  totals[place] = total += std::exp(logits[place] - largest);
                if (std::isnan(total))
                  fail("row {} of the logits has a NaN, an infinity or no possible class", row);
                for (int64_t place = row * count; place < (row + 1) * count; ++place) {
                  store_index(dtype, data.outputs[0], place,
                              std::upper_bound(totals, totals + classes - 1, draws[place] * total) - totals);
                }
              }
            },
            static_cast<size_t>(checked_product(checked_sum(classes, output.shape.size()), sizeof(double)))};
  });
}

constexpr OpDef distribution(std::string_view type) {
  return {.type = type,
          .inputs = "const T:index",
          .infer = infer_random,
          .prepare = prepare_random,
          .gradient = not_differentiable,
          .kind = OpKind::random};
}

Output draw(std::string_view type, std::string_view function, const Graph& graph, const Integers& shape,
            const NormalOptions& options, std::string_view name) {
  if (!(options.stddev >= 0) || !std::isfinite(options.stddev + options.mean)) {
    fail("{}: cannot spread numbers by {} from {}", function, options.stddev, options.mean);
  }
  return compose(graph, name, function, [&] {
    const Output standard = make(type, {shape.in(graph)}, {{"dtype", options.dtype}});
    const Output scaled = options.stddev == 1 ? standard : standard * options.stddev;
    return options.mean == 0 ? scaled : scaled + options.mean;
  });
}

}  // namespace

Family random_ops() {
  static constexpr OpDef ops[] = {
      distribution("RandomUniform"),
      distribution("RandomStandardNormal"),
      distribution("TruncatedNormal"),
      {.type = "Multinomial",
       .inputs = "T:float, const int32",
       .infer = infer_categorical,
       .prepare = prepare_categorical,
       .gradient = not_differentiable,
       .kind = OpKind::random,
       .can_fail = true},
  };
  return ops;
}

Output random_uniform(const Graph& graph, const Integers& shape, UniformOptions options,
                      std::string_view name) {
  return draw("RandomUniform", "random_uniform", graph, shape,
              {options.low, options.high - options.low, options.dtype}, name);
}

Output random_normal(const Graph& graph, const Integers& shape, NormalOptions options,
                     std::string_view name) {
  return draw("RandomStandardNormal", "random_normal", graph, shape, options, name);
}

Output truncated_normal(const Graph& graph, const Integers& shape, NormalOptions options,
                        std::string_view name) {
  return draw("TruncatedNormal", "truncated_normal", graph, shape, options, name);
}

Output random_categorical(const Output& logits, int64_t count, std::string_view name) {
  return make("Multinomial", {logits, integer(logits.graph(), count)}, {}, name);
}

}  // namespace gradweave
