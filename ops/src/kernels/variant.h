// What the kernel files of one instruction set share.
#pragma once

#include "table.h"

namespace gradweave::kernels::GRADWEAVE_VARIANT {

template <class T>
constexpr T smaller(T a, T b) {
  return b < a ? b : a;
}
template <class T>
constexpr T larger(T a, T b) {
  return a < b ? b : a;
}
/// NaN if either is.
template <class T>
constexpr T strict_min(T a, T b) {
  return ((a < b) | (a != a)) ? a : b;  // NOLINT(misc-redundant-expression)
}
template <class T>
constexpr T strict_max(T a, T b) {
  return ((a > b) | (a != a)) ? a : b;  // NOLINT(misc-redundant-expression)
}

inline float square_root(float x) { return __builtin_sqrtf(x); }
inline double square_root(double x) { return __builtin_sqrt(x); }

template <class T>
void set_zero(T* data, int64_t count) {
  if (count > 0) __builtin_memset(data, 0, count * sizeof(T));
}

inline bool is(const char* op, const char* name) { return __builtin_strcmp(op, name) == 0; }

/// Calls `find` with a value of the C++ type behind `dtype`, a byte for bool. Other types give `{}`.
template <class Find>
auto for_dtype(DType dtype, Find find) -> decltype(find(float())) {
  switch (dtype) {
    case DType::float32: return find(float());
    case DType::float64: return find(double());
    case DType::int32: return find(int32_t());
    case DType::int64: return find(int64_t());
    case DType::uint8:
    case DType::boolean: return find(uint8_t());
    default: return {};
  }
}

/// exp, log and the like; null for other ops.
MapFunction find_transcendental(const char* op, DType dtype);
void exponentiate(float* values, int64_t count);
void exponentiate(double* values, int64_t count);

// Each file puts its kernels into the table.
void add_maps(Table& table);
void add_reductions(Table& table);
void add_eigen_products(Table& table);
void add_softmax(Table& table);
void add_images(Table& table);
void add_updates(Table& table);
void add_random(Table& table);
void add_packing(Table& table);
void add_panel_product(Table& table);
void add_pool2x2(Table& table);
void add_pooled_filter(Table& table);
void add_winograd(Table& table);
void add_depthwise(Table& table);
void add_attention(Table& table);
void add_bfloat16_product(Table& table);
void add_integer_products(Table& table);
void add_integer_images(Table& table);

}  // namespace gradweave::kernels::GRADWEAVE_VARIANT
