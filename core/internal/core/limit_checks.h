#pragma once

#include <gradweave/core/limits.h>

#include "core/fail.h"

namespace gradweave {

/// Tells input that is too large from input that is damaged.
class OverLimit : public LocatedError {
 public:
  using LocatedError::LocatedError;
};

using Limit = int64_t Limits::*;

int64_t limit(Limit which);

/// Throws "<what> is over the limit", with the limit's value and name.
[[noreturn]] void throw_over_limit(Limit which, const std::string& what);

/// `what` spells the thing and its size, as in "a record of {} bytes".
template <class... Arguments>
void check_limit(Limit which, uint64_t amount, fmt::format_string<Arguments...> what,
                 Arguments&&... arguments) {
  if (amount <= static_cast<uint64_t>(limit(which))) return;
  throw_over_limit(which, fmt::vformat(what, fmt::make_format_args(arguments...)));
}

/// `shape` must be known. Kernels may loop over any dimensions of a tensor that passes, empty or not.
void check_tensor_limit(DType dtype, const Shape& shape);

}  // namespace gradweave
