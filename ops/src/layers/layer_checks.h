// What the built-in layers ask of their settings and inputs.
#pragma once

#include <gradweave/core/graph.h>

#include "core/fail.h"

namespace gradweave {

inline int64_t positive(int64_t count, std::string_view layer, std::string_view what) {
  if (count < 1) fail("{} needs a positive number of {}, not {}", layer, what, count);
  return count;
}

/// Unless `holds`, throws that the layer that is being applied needs an input like `wanted`.
inline void require_input(bool holds, const Output& x, std::string_view wanted) {
  if (holds) return;
  const std::string scope = x.graph().scope_path();
  fail("layer '{}' needs {}, not {} {}", scope.substr(0, scope.size() - 1), wanted, x.dtype(), x.shape());
}

inline void require_images(const Output& x) {
  require_input(x.shape().rank() == 4, x, "images of shape [batch, height, width, channels]");
}

inline void require_steps(const Output& x) {
  require_input(x.shape().rank() == 3, x, "a shape [batch, steps, features]");
}

/// The size of the last axis, on which the variables' shapes depend.
inline int64_t feature_count(const Output& x) {
  require_input(is_floating(x.dtype()) && x.shape().rank() >= 2 && x.shape()[-1] != any, x,
                "reals of shape [batch, ..., features], with a known number of features");
  return x.shape()[-1];
}

}  // namespace gradweave
