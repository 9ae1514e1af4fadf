#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <type_traits>

namespace gradweave {

/// An element type. The numbers are TensorFlow's, so an imported graph may hold others too.
enum class DType : int {
  unknown = 0,
  float32 = 1,
  float64 = 2,
  int32 = 3,
  uint8 = 4,
  string = 7,
  int64 = 9,
  boolean = 10,
  // Files hold these. They can be stored, cast and rearranged, but no op computes with them.
  int16 = 5,
  int8 = 6,
  bfloat16 = 14,
  uint16 = 17,
  float16 = 19,
  uint32 = 22,
  uint64 = 23,
};

/// NumPy's name for the type: "float32", "bool".
std::string to_string(DType dtype);

/// Bytes per element in memory, or 0 for a type that no Tensor can hold.
size_t size_of(DType dtype);

constexpr bool is_floating(DType dtype) { return dtype == DType::float32 || dtype == DType::float64; }

template <class T>
concept Number = std::is_arithmetic_v<T>;

/// The DType that stores the C++ type T.
template <class T>
constexpr DType dtype_of() {
  using Plain = std::remove_cv_t<T>;
  if constexpr (std::is_same_v<Plain, std::string>) {
    return DType::string;
  } else if constexpr (std::is_same_v<Plain, bool>) {
    return DType::boolean;
  } else if constexpr (std::is_same_v<Plain, float>) {
    return DType::float32;
  } else if constexpr (std::is_same_v<Plain, double>) {
    return DType::float64;
  } else {
    static_assert(std::is_integral_v<Plain>, "tensors hold numbers, bool or std::string");
    constexpr bool has_sign = std::is_signed_v<Plain>;
    if (sizeof(T) == 1) return has_sign ? DType::int8 : DType::uint8;
    if (sizeof(T) == 2) return has_sign ? DType::int16 : DType::uint16;
    if (sizeof(T) == 4) return has_sign ? DType::int32 : DType::uint32;
    return has_sign ? DType::int64 : DType::uint64;
  }
}

}  // namespace gradweave
