// exp, log, tanh and their kin: Eigen's vector code for float32, and the C library for float64.
#include <Eigen/Core>
#include <unsupported/Eigen/SpecialFunctions>

#include "exponential.h"

namespace gradweave::kernels::GRADWEAVE_VARIANT {
namespace {

constexpr int block_size = 16;
using Block = Eigen::Array<float, block_size, 1>;

/// Even the last elements go through a whole block, so that a result never depends on its place.
template <class Formula>
MapFunction by_blocks(Formula) {
  return [](const void* const* inputs, void* output, int64_t count, double) {
    const auto* x = static_cast<const float*>(inputs[0]);
    auto* y = static_cast<float*>(output);
    for (int64_t first = 0; first < count; first += block_size) {
      const bool is_whole = count - first >= block_size;
      const size_t rest = (count - first) * sizeof(float);
      Block block = Block::Ones();
      if (is_whole) block = Eigen::Map<const Block>(x + first);
      if (!is_whole) __builtin_memcpy(block.data(), x + first, rest);
      const Block result = Formula()(block);
      if (is_whole) Eigen::Map<Block>(y + first).operator=(result);
      if (!is_whole) __builtin_memcpy(y + first, result.data(), rest);
    }
  };
}

template <class T, class Formula>
MapFunction one_by_one(Formula) {
  return [](const void* const* inputs, void* output, int64_t count, double) {
    for (int64_t index = 0; index < count; ++index) {
      static_cast<T*>(output)[index] = static_cast<T>(Formula()(static_cast<const T*>(inputs[0])[index]));
    }
  };
}

template <class T>
void power(const void* const* inputs, void* output, int64_t count, double /*parameter*/) {
  for (int64_t index = 0; index < count; ++index) {
    const T base = static_cast<const T*>(inputs[0])[index];
    const T exponent = static_cast<const T*>(inputs[1])[index];
    static_cast<T*>(output)[index] = exponent == 2   ? base * base
                                     : exponent == 3 ? base * base * base
                                                     : static_cast<T>(__builtin_pow(base, exponent));
  }
}

template <class T>
void softplus_gradient(const void* const* inputs, void* output, int64_t count, double /*parameter*/) {
  constexpr int64_t piece = 256;
  T decay[piece];
  for (int64_t first = 0; first < count; first += piece) {
    const int64_t length = smaller(piece, count - first);
    const T* dy = static_cast<const T*>(inputs[0]) + first;
    for (int64_t index = 0; index < length; ++index)
      decay[index] = -static_cast<const T*>(inputs[1])[first + index];
    exponentiate(decay, length);
    for (int64_t index = 0; index < length; ++index) {
      static_cast<T*>(output)[first + index] = dy[index] / (1 + decay[index]);
    }
  }
}

/// SiLU and recurrent gates spend much of their time here, and Eigen's general exp does more than they need.
void sigmoid(const void* const* inputs, void* output, int64_t count, double /*parameter*/) {
  const auto* from = static_cast<const float*>(inputs[0]);
  for_each_vector(count, [&](int64_t first, auto part) GRADWEAVE_INLINE {
    const Vector x = part.get(from + first), decay = exp_of_negative(x < 0 ? x : -x);
    part.put(static_cast<float*>(output) + first, (x < 0 ? decay : Vector{} + 1) / (1 + decay));
  });
}

/// Eigen's approximations clamp their argument, which can turn a NaN into a number.
Block keeping_nan(const Block& x, Block result) {
#pragma omp simd
  for (int index = 0; index < block_size; ++index) {
    const float given = x.data()[index];
    const float computed = result.data()[index];
    result.data()[index] = __builtin_isnan(given) ? given : computed;
  }
  return result;
}

MapFunction find_for_float32(const char* op) {
  if (is(op, "Exp")) return by_blocks([](const Block& x) -> Block { return x.exp(); });
  if (is(op, "Log")) return by_blocks([](const Block& x) -> Block { return x.log(); });
  if (is(op, "Log1p")) return by_blocks([](const Block& x) -> Block { return x.log1p(); });
  if (is(op, "Sin")) return by_blocks([](const Block& x) -> Block { return x.sin(); });
  if (is(op, "Cos")) return by_blocks([](const Block& x) -> Block { return x.cos(); });
  if (is(op, "Erf")) return by_blocks([](const Block& x) { return keeping_nan(x, x.erf()); });
  if (is(op, "Tanh")) return by_blocks([](const Block& x) { return keeping_nan(x, x.tanh()); });
  if (is(op, "Sigmoid")) return sigmoid;
  if (is(op, "Softplus")) {
    return by_blocks([](const Block& x) { return keeping_nan(x, x.max(0.0F) + (-x.abs()).exp().log1p()); });
  }
  if (is(op, "Elu")) {
    return by_blocks([](const Block& x) { return keeping_nan(x, x.max(0.0F) + x.min(0.0F).expm1()); });
  }
  if (is(op, "Erfc")) return one_by_one<float>([](float x) { return __builtin_erfcf(x); });
  if (is(op, "Pow")) return power<float>;
  if (is(op, "SoftplusGrad")) return softplus_gradient<float>;
  return nullptr;
}

MapFunction find_for_float64(const char* op) {
  if (is(op, "Exp")) return one_by_one<double>([](double x) { return __builtin_exp(x); });
  if (is(op, "Log")) return one_by_one<double>([](double x) { return __builtin_log(x); });
  if (is(op, "Log1p")) return one_by_one<double>([](double x) { return __builtin_log1p(x); });
  if (is(op, "Sin")) return one_by_one<double>([](double x) { return __builtin_sin(x); });
  if (is(op, "Cos")) return one_by_one<double>([](double x) { return __builtin_cos(x); });
  if (is(op, "Erf")) return one_by_one<double>([](double x) { return __builtin_erf(x); });
  if (is(op, "Tanh")) return one_by_one<double>([](double x) { return __builtin_tanh(x); });
  if (is(op, "Sigmoid")) return one_by_one<double>([](double x) { return 1 / (1 + __builtin_exp(-x)); });
  if (is(op, "Softplus")) {
    return one_by_one<double>(
        [](double x) { return larger(x, 0.0) + __builtin_log1p(__builtin_exp(-__builtin_fabs(x))); });
  }
  if (is(op, "Elu")) return one_by_one<double>([](double x) { return x < 0 ? __builtin_expm1(x) : x; });
  if (is(op, "Erfc")) return one_by_one<double>([](double x) { return __builtin_erfc(x); });
  if (is(op, "Pow")) return power<double>;
  if (is(op, "SoftplusGrad")) return softplus_gradient<double>;
  return nullptr;
}

}  // namespace

MapFunction find_transcendental(const char* op, DType dtype) {
  return dtype == DType::float32 ? find_for_float32(op) : find_for_float64(op);
}

void exponentiate(float* values, int64_t count) {
  const void* input = values;
  find_for_float32("Exp")(&input, values, count, 0);
}

void exponentiate(double* values, int64_t count) {
  for (int64_t index = 0; index < count; ++index) values[index] = __builtin_exp(values[index]);
}

}  // namespace gradweave::kernels::GRADWEAVE_VARIANT
