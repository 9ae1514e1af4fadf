#pragma once

#include <gradweave/core/shape.h>

#include <string_view>

namespace gradweave {

/// The remedy if `given` would be the `wanted` images with their channels elsewhere; else "".
inline std::string_view layout_hint(const Shape& given, const Shape& wanted) {
  if (given.rank() != 4 || wanted.rank() != 4) return "";
  const auto fits = [&](int a, int b, int c) {
    return Shape{any, given[a], given[b], given[c]}.is_compatible_with(wanted);
  };
  if (fits(1, 2, 3)) return "";
  if (fits(3, 1, 2)) return "; the channels must come first, so transpose the images by {0, 3, 1, 2}";
  return fits(2, 3, 1) ? "; the channels must come last, so transpose the images by {0, 2, 3, 1}" : "";
}

}  // namespace gradweave
