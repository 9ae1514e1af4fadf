// Element-wise arithmetic, comparisons and casts: one formula each, in one shared loop.
#include <limits>

#include "variant.h"

namespace gradweave::kernels::GRADWEAVE_VARIANT {
namespace {

/// A bool as it is stored.
using Flag = uint8_t;

template <class Formula, class Out, class... In>
void loop(Out* output, int64_t count, const In*... inputs) {
#pragma omp simd
  for (int64_t index = 0; index < count; ++index) output[index] = Formula()(inputs[index]...);
}

template <class Formula, class Out, class A, class... Rest>
MapFunction map_with(Out (Formula::*)(A, Rest...) const) {
  return [](const void* const* inputs, void* output, int64_t count, double) {
    const auto* a = static_cast<const A*>(inputs[0]);
    if constexpr (sizeof...(Rest) == 0) {
      loop<Formula>(static_cast<Out*>(output), count, a);
    } else if constexpr (sizeof...(Rest) == 1) {
      loop<Formula>(static_cast<Out*>(output), count, a, static_cast<const Rest*>(inputs[1])...);
    } else {
      using Value = std::common_type_t<Rest...>;
      loop<Formula>(static_cast<Out*>(output), count, a, static_cast<const Value*>(inputs[1]),
                    static_cast<const Value*>(inputs[2]));
    }
  };
}

/// The loop for a lambda of one to three elements.
template <class Formula>
MapFunction map(Formula) {
  return map_with<Formula>(&Formula::operator());
}

/// x where `gate` is positive, else x times the slope. `gate` is input 0 for LeakyRelu, 1 for its gradient.
template <class T, int gate>
void leak(const void* const* inputs, void* output, int64_t count, double slope) {
  const auto* x = static_cast<const T*>(inputs[0]);
  const auto* gates = static_cast<const T*>(inputs[gate]);
  const auto factor = static_cast<T>(slope);
#pragma omp simd
  for (int64_t index = 0; index < count; ++index) {
    static_cast<T*>(output)[index] = x[index] * (gates[index] > 0 ? 1 : factor);
  }
}

template <class T>
void divide_by(const void* const* inputs, void* output, int64_t count, double number) {
  const auto* x = static_cast<const T*>(inputs[0]);
  const auto divisor = static_cast<T>(number);
#pragma omp simd
  for (int64_t index = 0; index < count; ++index) static_cast<T*>(output)[index] = x[index] / divisor;
}

float floor_of(float x) { return __builtin_floorf(x); }
double floor_of(double x) { return __builtin_floor(x); }
float nearest(float x) { return __builtin_rintf(x); }
double nearest(double x) { return __builtin_rint(x); }

template <class T>
MapFunction find_for_any_type(const char* op) {
  if (is(op, "Equal")) return map([](T a, T b) -> Flag { return a == b; });
  if (is(op, "NotEqual")) return map([](T a, T b) -> Flag { return a != b; });
  if (is(op, "Less")) return map([](T a, T b) -> Flag { return a < b; });
  if (is(op, "LessEqual")) return map([](T a, T b) -> Flag { return a <= b; });
  if (is(op, "Greater")) return map([](T a, T b) -> Flag { return a > b; });
  if (is(op, "GreaterEqual")) return map([](T a, T b) -> Flag { return a >= b; });
  if (is(op, "SelectV2")) return map([](Flag condition, T a, T b) -> T { return condition ? a : b; });
  if (is(op, "AddV2")) return map([](T a, T b) -> T { return a + b; });
  if (is(op, "Sub")) return map([](T a, T b) -> T { return a - b; });
  if (is(op, "Mul")) return map([](T a, T b) -> T { return a * b; });
  if (is(op, "Maximum")) return map([](T a, T b) -> T { return strict_max(a, b); });
  if (is(op, "Minimum")) return map([](T a, T b) -> T { return strict_min(a, b); });
  if (is(op, "SquaredDifference")) return map([](T a, T b) -> T { return (a - b) * (a - b); });
  if (is(op, "Square")) return map([](T x) -> T { return x * x; });
  if (is(op, "Neg")) return map([](T x) -> T { return -x; });
  if (is(op, "Abs")) return map([](T x) -> T { return x > 0 ? x : 0 - x; });
  if (is(op, "Sign")) return map([](T x) -> T { return x > 0 ? 1 : x <= 0 && x != 0 ? -1 : x; });
  if (is(op, "Relu")) return map([](T x) -> T { return larger<T>(x, 0); });
  return nullptr;
}

template <class T>
MapFunction find_for_reals(const char* op) {
  if (is(op, "RealDiv") || is(op, "Div")) return map([](T a, T b) -> T { return a / b; });
  if (is(op, "DivideBy")) return divide_by<T>;
  if (is(op, "DivNoNan")) return map([](T a, T b) -> T { return b == 0 ? 0 : a / b; });
  if (is(op, "MulNoNan")) return map([](T a, T b) -> T { return b == 0 ? 0 : a * b; });
  if (is(op, "FloorDiv")) return map([](T a, T b) -> T { return floor_of(a / b); });
  if (is(op, "FloorMod")) {
    return map([](T a, T b) -> T {
      const auto rest = static_cast<T>(__builtin_fmod(a, b));
      return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
    });
  }
  if (is(op, "Floor")) return map([](T x) -> T { return floor_of(x); });
  if (is(op, "Ceil")) return map([](T x) -> T { return -floor_of(-x); });
  if (is(op, "Round")) return map([](T x) -> T { return nearest(x); });
  if (is(op, "IsFinite")) return map([](T x) -> Flag { return x * 0 == 0; });
  if (is(op, "Sqrt")) return map([](T x) -> T { return square_root(x); });
  if (is(op, "Rsqrt")) return map([](T x) -> T { return 1 / square_root(x); });
  if (is(op, "Reciprocal")) return map([](T x) -> T { return 1 / x; });
  if (is(op, "Relu6")) return map([](T x) -> T { return smaller<T>(larger<T>(x, 0), 6); });
  if (is(op, "LeakyRelu")) return leak<T, 0>;

  if (is(op, "SqrtGrad")) return map([](T y, T dy) -> T { return dy / (2 * y); });
  if (is(op, "RsqrtGrad")) return map([](T y, T dy) -> T { return dy * y * y * y / -2; });
  if (is(op, "ReciprocalGrad")) return map([](T y, T dy) -> T { return -dy * y * y; });
  if (is(op, "TanhGrad")) return map([](T y, T dy) -> T { return dy * (1 - y * y); });
  if (is(op, "SigmoidGrad")) return map([](T y, T dy) -> T { return dy * y * (1 - y); });
  if (is(op, "ReluGrad")) return map([](T dy, T x) -> T { return x > 0 ? dy : 0; });
  if (is(op, "Relu6Grad")) return map([](T dy, T x) -> T { return ((x > 0) & (x < 6)) ? dy : 0; });
  if (is(op, "EluGrad")) return map([](T dy, T y) -> T { return dy * (y < 0 ? y + 1 : 1); });
  if (is(op, "LeakyReluGrad")) return leak<T, 1>;
  return nullptr;
}

/// The caller has ruled out zero. The processor would also trap on the lowest value over -1.
template <class T>
T quotient(T a, T b) {
  return std::is_signed_v<T> && b == static_cast<T>(-1) ? 0 - a : a / b;
}

template <class T>
T floor_quotient(T a, T b) {
  const T truncated = quotient(a, b);
  return truncated - (static_cast<T>(truncated * b) != a && (a > 0) != (b > 0));
}

template <class T>
MapFunction find_for_integers(const char* op) {
  if (is(op, "Div")) return map([](T a, T b) -> T { return quotient(a, b); });
  if (is(op, "FloorDiv")) return map([](T a, T b) -> T { return floor_quotient(a, b); });
  if (is(op, "FloorMod")) return map([](T a, T b) -> T { return a - floor_quotient(a, b) * b; });
  return nullptr;
}

MapFunction find_map(const char* op, DType dtype) {
  if (is(op, "LogicalAnd")) return map([](Flag a, Flag b) -> Flag { return (a != 0) & (b != 0); });
  if (is(op, "LogicalOr")) return map([](Flag a, Flag b) -> Flag { return (a | b) != 0; });
  if (is(op, "LogicalNot")) return map([](Flag x) -> Flag { return x == 0; });
  return for_dtype(dtype, [=]<class T>(T) -> MapFunction {
    if (const MapFunction found = find_for_any_type<T>(op)) return found;
    if constexpr (std::is_floating_point_v<T>) {
      const MapFunction found = find_for_reals<T>(op);
      return found ? found : find_transcendental(op, dtype);
    } else {
      return find_for_integers<T>(op);
    }
  });
}

/// Reals saturate, and NaN gives 0.
template <class To, class From>
To convert(From x) {
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    constexpr To lowest = std::numeric_limits<To>::min();
    constexpr To highest = std::numeric_limits<To>::max();
    // Without a branch, the loop gets vectors.
    if constexpr (sizeof(To) == 1)
      return static_cast<To>(
          static_cast<int32_t>(smaller<From>(larger<From>(__builtin_isnan(x) ? 0 : x, lowest), highest)));
    if (x >= static_cast<From>(highest)) return highest;
    if (!(x > static_cast<From>(lowest))) return x < 0 ? lowest : 0;
  }
  return static_cast<To>(x);
}

MapFunction find_cast(DType from, DType to) {
  if (from == DType::int8 && to == DType::float32) return map([](int8_t x) -> float { return x; });
  if (from == DType::float32 && to == DType::int8) return map([](float x) { return convert<int8_t>(x); });
  return for_dtype(from, [=]<class From>(From) -> MapFunction {
    if (to == DType::boolean) return map([](From x) -> Flag { return x != 0; });
    return for_dtype(to, []<class To>(To) { return map([](From x) -> To { return convert<To>(x); }); });
  });
}

}  // namespace

void add_maps(Table& table) {
  table.find_map = find_map;
  table.find_cast = find_cast;
}

}  // namespace gradweave::kernels::GRADWEAVE_VARIANT
