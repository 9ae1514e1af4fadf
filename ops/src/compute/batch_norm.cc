#include "compute/batch_norm.h"

#include <cmath>

#include "compute/isa.h"
#include "compute/strided_view.h"

namespace gradweave {
namespace {

/// The rows of [..., channels] in chunks that fit the cache, with two partial sums for each chunk and
/// channel.
template <class T>
struct Chunks {
  explicit Chunks(const Shape& shape)
      : channels(shape[-1]),
        rows(count_between(shape, 0, shape.rank() - 1)),
        length(std::max<int64_t>(elements_per_task / 2 / std::max<int64_t>(channels, 1), 64)),
        count(ceil_div(rows, length)) {}

  size_t scratch_bytes() const { return (3 * count + 1) * channels * sizeof(T); }
  int64_t rows_in(int64_t chunk) const { return std::min(length, rows - chunk * length); }
  /// `which` is 0, 1 or 2.
  T* partial(const Buffers& data, int64_t chunk, int which) const {
    return data.scratch<T>() + (3 * chunk + which) * channels;
  }
  const T* zeros(const Buffers& data) const {
    std::fill_n(partial(data, count, 0), channels, T(0));
    return partial(data, count, 0);
  }

  int64_t channels;
  int64_t rows;
  int64_t length;
  int64_t count;
};

/// Each chunk is measured around a rough mean of its own, so that no large mean swamps a small variance.
template <class T>
void measure_chunks(const Chunks<T>& chunks, const Buffers& data) {
  const kernels::Reduction add = kernel_table().find_reduction("Sum", dtype_of<T>());
  parallel_for(chunks.count, [&](int64_t chunk, int) {
    constexpr int64_t sample = 16;
    const T* x = data.in<T>(0) + chunk * chunks.length * chunks.channels;
    const int64_t rows = chunks.rows_in(chunk);
    const int64_t sampled = std::min(rows, sample);
    T* centre = chunks.partial(data, chunk, 0);
    add.columns(x, centre, sampled, chunks.channels, rows / sampled * chunks.channels);
    for (int64_t channel = 0; channel < chunks.channels; ++channel)
      centre[channel] /= static_cast<T>(sampled);
    real_kernels<T>().channel_sums(x, centre, x, centre, chunks.partial(data, chunk, 1),
                                   chunks.partial(data, chunk, 2), rows, chunks.channels);
  });
}

template <class T>
std::pair<double, double> mean_and_variance(const Chunks<T>& chunks, const Buffers& data, int64_t channel) {
  const auto part = [&](int64_t chunk, int which) -> double {
    return chunks.partial(data, chunk, which)[channel];
  };
  double mean = 0;
  for (int64_t chunk = 0; chunk < chunks.count; ++chunk)
    mean += part(chunk, 0) * chunks.rows_in(chunk) + part(chunk, 1);
  mean /= static_cast<double>(chunks.rows);
  double squares = 0;
  for (int64_t chunk = 0; chunk < chunks.count; ++chunk) {
    const double shift = part(chunk, 0) - mean;
    squares += part(chunk, 2) + shift * (2 * part(chunk, 1) + shift * chunks.rows_in(chunk));
  }
  return {mean, (squares < 0 ? 0 : squares) / static_cast<double>(chunks.rows)};
}

/// Runs `first_stage` into the node's own vector outputs and then `extra` vectors of scratch, and sets each
/// element of output 0 to `formula(data, extra vectors, element, channel)`.
template <class T, size_t own, size_t extra, class Formula>
Kernel in_two_stages(const OpContext& context, const Kernel& first_stage, Formula formula) {
  const int64_t channels = context.shape(0)[3];
  const int64_t rows = count_between(context.shape(0), 0, 3);
  return {[=](const Buffers& data) {
            std::array<T*, extra> vectors{};
            std::array<void*, own + extra> outputs{};
            std::copy_n(data.outputs.begin() + 1, own, outputs.begin());
            for (size_t index = 0; index < extra; ++index) {
              outputs[own + index] = vectors[index] =
                  data.scratch<T>() + first_stage.scratch_bytes / sizeof(T) + index * channels;
            }
            first_stage.run({data.inputs, outputs, data.shared_scratch});
            parallel_ranges(rows, ceil_div(elements_per_task, std::max<int64_t>(channels, 1)),
                            [&](int64_t begin, int64_t end, int) {
                              for (int64_t row = begin; row < end; ++row) {
                                for (int64_t channel = 0, element = row * channels; channel < channels;
                                     ++channel, ++element) {
                                  data.out<T>()[element] = formula(data, vectors, element, channel);
                                }
                              }
                            });
          },
          first_stage.scratch_bytes + extra * channels * sizeof(T)};
}

double epsilon_of(const OpContext& context) { return context.attrs.get("epsilon", 1e-4); }
bool is_training(const OpContext& context) { return context.attrs.get("is_training", true); }

}  // namespace

Kernel batch_norm_statistics(const OpContext& context) {
  return for_real(context.dtype(0), [&]<class T>(T) -> Kernel {
    const Chunks<T> chunks(context.shape(0));
    return {[chunks, epsilon = epsilon_of(context), training = is_training(context),
             gain = context.attrs.get("exponential_avg_factor", 1.0)](const Buffers& data) {
              if (training) measure_chunks(chunks, data);
              const auto rows = static_cast<double>(chunks.rows);
              for (int64_t channel = 0; channel < chunks.channels; ++channel) {
                const auto given = [&](size_t input) -> double { return data.in<T>(input)[channel]; };
                const auto blend = [&](size_t input, double fresh) {
                  return gain == 1 ? fresh : given(input) + gain * (fresh - given(input));
                };
                const auto [mean, variance] =
                    training ? mean_and_variance(chunks, data, channel) : std::pair(given(3), given(4));
                const double results[] = {
                    training ? blend(3, mean) : mean,
                    training ? blend(4, variance * rows / std::max(rows - 1, 1.0)) : variance, mean, variance,
                    given(1) / std::sqrt(variance + epsilon)};
                for (size_t output = 0; output < 5; ++output)
                  data.out<T>(output)[channel] = static_cast<T>(results[output]);
              }
            },
            chunks.scratch_bytes()};
  });
}

Kernel batch_norm_gradient_factors(const OpContext& context) {
  return for_real(context.dtype(0), [&]<class T>(T) -> Kernel {
    const Chunks<T> chunks(context.shape(0));
    return {[chunks, epsilon = epsilon_of(context), training = is_training(context)](const Buffers& data) {
      for (int64_t channel = 0; channel < chunks.channels; ++channel) {
        const double sum = data.in<T>(0)[channel];
        const double product = data.in<T>(1)[channel];
        const double inverse = 1 / std::sqrt(data.in<T>(3)[channel] + epsilon);
        const double factor = data.in<T>(2)[channel] * inverse;
        // In training, x also acts through the batch's mean and variance.
        const double share = training ? factor / static_cast<double>(chunks.rows) : 0;
        const double results[] = {product * inverse, factor, -share * product * inverse * inverse,
                                  -share * sum};
        for (size_t output = 0; output < 4; ++output)
          data.out<T>(output)[channel] = static_cast<T>(results[output]);
      }
    }};
  });
}

namespace {

/// Takes FusedBatchNormGradV3's inputs. Gives the gradients of scale and offset, and then a, b and c.
template <class T>
Kernel gradient_sums(const OpContext& context) {
  const Chunks<T> chunks(context.shape(0));
  return {[chunks, factors = batch_norm_gradient_factors(context)](const Buffers& data) {
            const T* zeros = chunks.zeros(data);
            parallel_for(chunks.count, [&](int64_t chunk, int) {
              const int64_t first = chunk * chunks.length * chunks.channels;
              real_kernels<T>().channel_sums(data.in<T>(1) + first, data.in<T>(3), data.in<T>(0) + first,
                                             zeros, chunks.partial(data, chunk, 0),
                                             chunks.partial(data, chunk, 1), chunks.rows_in(chunk),
                                             chunks.channels);
            });
            for (int64_t channel = 0; channel < chunks.channels; ++channel) {
              std::array<double, 2> sums{};
              for (int64_t chunk = 0; chunk < chunks.count; ++chunk) {
                for (const int which : {0, 1}) sums[which] += chunks.partial(data, chunk, which)[channel];
              }
              data.out<T>(1)[channel] = static_cast<T>(sums[0]);
              data.out<T>(0)[channel] = static_cast<T>(sums[1]);
            }
            factors.run({std::array{data.outputs[1], data.outputs[0], data.inputs[2], data.inputs[4]},
                         std::array{data.outputs[0], data.outputs[2], data.outputs[3], data.outputs[4]}});
          },
          chunks.scratch_bytes()};
}

}  // namespace

Kernel prepare_batch_norm(const OpContext& context) {
  return for_real(context.dtype(0), [&]<class T>(T) {
    return in_two_stages<T, 4, 1>(
        context, batch_norm_statistics(context),
        [](const Buffers& data, const auto& vectors, int64_t element, int64_t channel) {
          return (data.in<T>(0)[element] - data.out<T>(3)[channel]) * vectors[0][channel] +
                 data.in<T>(2)[channel];
        });
  });
}

Kernel prepare_batch_norm_gradient(const OpContext& context) {
  return for_real(context.dtype(0), [&]<class T>(T) {
    return in_two_stages<T, 2, 3>(
        context, gradient_sums<T>(context),
        [](const Buffers& data, const auto& vectors, int64_t element, int64_t channel) {
          const T centred = data.in<T>(1)[element] - data.in<T>(3)[channel];
          return data.in<T>(0)[element] * vectors[0][channel] + centred * vectors[1][channel] +
                 vectors[2][channel];
        });
  });
}

}  // namespace gradweave
