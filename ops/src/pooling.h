#pragma once

#include "window.h"

namespace gradweave {

/// The window of a pool, or of its gradient, over images of this shape.
kernels::Window read_pool(const Attrs& attrs, const Shape& images);

}  // namespace gradweave
