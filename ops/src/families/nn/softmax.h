#pragma once

#include "support/compose.h"

namespace gradweave {

inline Output row_sums(const Output& x) { return reduce_sum(x, -1, {.keep_dims = true}); }

/// For p = softmax(z): dz = p (dp - sum(p dp)).
inline Output through_softmax(const Output& p, const Output& dp) { return p * (dp - row_sums(p * dp)); }

}  // namespace gradweave
