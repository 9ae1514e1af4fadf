// The optimizers' rules, each in one pass over the variable and its slots.
#include "variant.h"

namespace gradweave::kernels::GRADWEAVE_VARIANT {
namespace {

/// Calls `rule(gradient, variable, slots...)` for each element.
template <class T, int slots, class Rule>
void update(void* const* state, const void* gradient, int64_t count, Rule rule) {
  const T* g = static_cast<const T*>(gradient);
  T* w = static_cast<T*>(state[0]);
  [[maybe_unused]] T* first = slots > 0 ? static_cast<T*>(state[1]) : nullptr;
  [[maybe_unused]] T* second = slots > 1 ? static_cast<T*>(state[2]) : nullptr;
#pragma omp simd
  for (int64_t index = 0; index < count; ++index) {
    if constexpr (slots == 0) rule(g[index], w[index]);
    if constexpr (slots == 1) rule(g[index], w[index], first[index]);
    if constexpr (slots == 2) rule(g[index], w[index], first[index], second[index]);
  }
}

/// Scalars: the rate.
template <class T>
void gradient_descent(void* const* state, const void* gradient, const double* scalars, int64_t count) {
  const T rate = scalars[0];
  update<T, 0>(state, gradient, count, [=](T g, T& w) { w -= rate * g; });
}

/// Scalars: the rate.
template <class T>
void adagrad(void* const* state, const void* gradient, const double* scalars, int64_t count) {
  const T rate = scalars[0];
  update<T, 1>(state, gradient, count, [=](T g, T& w, T& squares) {
    squares += g * g;
    w -= rate * g / square_root(squares);
  });
}

/// Scalars: the rate and the momentum.
template <class T, bool nesterov>
void momentum(void* const* state, const void* gradient, const double* scalars, int64_t count) {
  const T rate = scalars[0];
  const T decay = scalars[1];
  update<T, 1>(state, gradient, count, [=](T g, T& w, T& velocity) {
    velocity = velocity * decay + g;
    w -= rate * (nesterov ? g + decay * velocity : velocity);
  });
}

/// Scalars: the rate, the decay of the mean square, the momentum and epsilon.
template <class T>
void rms_prop(void* const* state, const void* gradient, const double* scalars, int64_t count) {
  const T rate = scalars[0];
  const T gain = 1 - scalars[1];
  const T decay = scalars[2];
  const T epsilon = scalars[3];
  update<T, 2>(state, gradient, count, [=](T g, T& w, T& mean_square, T& velocity) {
    mean_square += (g * g - mean_square) * gain;
    velocity = velocity * decay + rate * g / square_root(mean_square + epsilon);
    w -= velocity;
  });
}

/// Scalars: beta1^t, beta2^t, the rate, beta1, beta2 and epsilon.
template <class T, bool nesterov>
void adam(void* const* state, const void* gradient, const double* scalars, int64_t count) {
  const T rate = scalars[2] * square_root(1 - scalars[1]) / (1 - scalars[0]);
  const T m_gain = 1 - scalars[3];
  const T v_gain = 1 - scalars[4];
  const T epsilon = scalars[5];
  update<T, 2>(state, gradient, count, [=](T g, T& w, T& m, T& v) {
    // As a product and not as a difference, a moment that decays is flushed to zero and does not stall.
    const T mean = m * (1 - m_gain) + g * m_gain;
    const T mean_square = v * (1 - v_gain) + g * g * v_gain;
    m = mean;
    v = mean_square;
    w -= rate * (nesterov ? mean + (g - mean) * m_gain : mean) / (square_root(mean_square) + epsilon);
  });
}

template <class T>
UpdateFunction find_for(const char* op) {
  if (is(op, "ApplyGradientDescent")) return gradient_descent<T>;
  if (is(op, "ApplyAdagrad")) return adagrad<T>;
  if (is(op, "ApplyMomentum")) return momentum<T, false>;
  if (is(op, "ApplyMomentum/Nesterov")) return momentum<T, true>;
  if (is(op, "ApplyRMSProp")) return rms_prop<T>;
  if (is(op, "ApplyAdam")) return adam<T, false>;
  if (is(op, "ApplyAdam/Nesterov")) return adam<T, true>;
  return nullptr;
}

}  // namespace

void add_updates(Table& table) {
  table.find_update = [](const char* op, DType dtype) {
    return dtype == DType::float32 ? find_for<float>(op) : find_for<double>(op);
  };
}

}  // namespace gradweave::kernels::GRADWEAVE_VARIANT
