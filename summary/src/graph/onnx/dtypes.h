// ONNX's numbers for element types.
#pragma once

#include <algorithm>
#include <array>

#include "core/fail.h"

namespace gradweave::onnx {

/// By ONNX's number. The complex types and those of less than 16 bits, other than bytes, are missing.
inline constexpr std::array dtypes{
    DType::unknown, DType::float32, DType::uint8,   DType::int8,    DType::uint16,  DType::int16,
    DType::int32,   DType::int64,   DType::string,  DType::boolean, DType::float16, DType::float64,
    DType::uint32,  DType::uint64,  DType::unknown, DType::unknown, DType::bfloat16};

inline DType dtype_or_unknown(int64_t number) {
  return number >= 0 && number < std::ssize(dtypes) ? dtypes[number] : DType::unknown;
}

inline DType dtype_numbered(int64_t number) {
  if (dtype_or_unknown(number) == DType::unknown) fail("gradweave has no dtype for ONNX's type {}", number);
  return dtypes[number];
}

inline int64_t number_of(DType dtype) { return std::ranges::find(dtypes, dtype) - dtypes.begin(); }

/// Half precision is computed in float32.
inline DType widened(DType dtype) {
  return dtype == DType::float16 || dtype == DType::bfloat16 ? DType::float32 : dtype;
}

}  // namespace gradweave::onnx
