// Values that can be read where they lie in a larger one.
#pragma once

#include <optional>

#include "compute/strided_view.h"
#include "core/program.h"

namespace gradweave {

/// `rows` runs of `width` elements.
struct Part {
  /// If the value is an output of a Split or an Unpack.
  static std::optional<Part> of(const plan::Value& value);
  StridedView view() const { return {whole.dtype(), {{rows, stride}, {width, 1}}, offset}; }

  plan::Value whole;
  int64_t offset;
  int64_t rows;
  int64_t width;
  int64_t stride;
};

}  // namespace gradweave
