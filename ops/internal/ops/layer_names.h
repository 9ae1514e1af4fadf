#pragma once

#include <gradweave/ops/layer.h>

namespace gradweave::detail {

struct LayerNames {
  /// Gives the scope of a function that has no name a better one than "lambda". Other layers stay as they
  /// are.
  static void name_function(const Layer& layer, std::string_view name);
};

}  // namespace gradweave::detail
