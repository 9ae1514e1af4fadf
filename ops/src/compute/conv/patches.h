// A convolution is a product of its filter with the matrix of its patches, which has a row for each output
// pixel.
#pragma once

#include "support/window.h"

namespace gradweave {

/// For float32 without groups: that matrix, from the images.
Kernel patches_kernel(const Convolution& shape);
/// Its transpose: each element of the images is the sum of its copies in the matrix.
Kernel sum_patches_kernel(const Convolution& shape);

}  // namespace gradweave
