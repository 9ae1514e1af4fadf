#pragma once

#include <gradweave/ops/init.h>

#include "core/fail.h"

namespace gradweave {

/// A new variable that is not trainable, under `key` or else the first free `key_N`.
inline Variable make_state(const Graph& graph, const std::string& key, DType dtype, const Shape& shape,
                           double initial) {
  std::string free = key;
  for (int number = 1; graph.contains(free); ++number) free = fmt::format("{}_{}", key, number);
  return variable(graph, free + '/', shape, init::constant(initial), {.dtype = dtype, .trainable = false});
}

}  // namespace gradweave
