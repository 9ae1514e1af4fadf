// Typed access for the ops whose loops are not hot enough for the kernel table.
#pragma once

#include "support/compose.h"

namespace gradweave {

/// Calls `prepare` with a value of the C++ type behind a numeric dtype.
template <class Prepare>
Kernel for_number(DType dtype, const Prepare& prepare) {
  switch (dtype) {
    case DType::float32: return prepare(float());
    case DType::float64: return prepare(double());
    case DType::int32: return prepare(int32_t());
    case DType::int64: return prepare(int64_t());
    case DType::uint8: return prepare(uint8_t());
    default: fail("cannot compute with the type {}", dtype);
  }
}

/// Reads uint8, int32 or int64.
class Indices {
 public:
  Indices(DType dtype, const void* data) : dtype_(dtype), data_(data) {}

  int64_t operator[](int64_t place) const {
    if (dtype_ == DType::int32) return static_cast<const int32_t*>(data_)[place];
    if (dtype_ == DType::int64) return static_cast<const int64_t*>(data_)[place];
    return static_cast<const uint8_t*>(data_)[place];
  }

  /// Throws unless the first `count` are all from `lowest` up to but without `limit`.
  void check(int64_t count, int64_t limit, std::string_view what, int64_t lowest = 0) const {
    for (int64_t place = 0; place < count; ++place) {
      const int64_t index = (*this)[place];
      if (index < lowest || index >= limit) {
        fail(
            "the {} at position {} is {}, outside the valid range [0, {}); count from 0, and make room for "
            "the largest",
            what, place, index, limit);
      }
    }
  }

 private:
  DType dtype_;
  const void* data_;
};

inline void store_index(DType dtype, void* data, int64_t place, int64_t index) {
  if (dtype == DType::int32) {
    static_cast<int32_t*>(data)[place] = static_cast<int32_t>(index);
  } else {
    static_cast<int64_t*>(data)[place] = index;
  }
}

inline void require_integers(DType dtype, std::string_view what) {
  if (is_floating(dtype)) fail("{} must be uint8, int32 or int64, not {}", what, dtype);
}

}  // namespace gradweave
