// Quantised values are bytes, called levels.
#pragma once

#include <gradweave/core/dtype.h>

namespace gradweave {

inline bool is_byte(DType dtype) { return dtype == DType::uint8 || dtype == DType::int8; }
inline double lowest_level(DType byte) { return byte == DType::int8 ? -128 : 0; }

}  // namespace gradweave
