// Ops along axes. Sums are blocked, so that millions of terms do not drift.
#pragma once

#include <gradweave/ops/integers.h>

namespace gradweave {

struct ReduceOptions {
  /// Leaves the reduced axes in the shape, with size 1.
  bool keep_dims = false;
};

Output reduce_sum(const Output& x, const Axes& axes = {}, ReduceOptions options = {},
                  std::string_view name = {});
Output reduce_mean(const Output& x, const Axes& axes = {}, ReduceOptions options = {},
                   std::string_view name = {});
Output reduce_prod(const Output& x, const Axes& axes = {}, ReduceOptions options = {},
                   std::string_view name = {});
/// Tied elements share the gradient equally.
Output reduce_max(const Output& x, const Axes& axes = {}, ReduceOptions options = {},
                  std::string_view name = {});
Output reduce_min(const Output& x, const Axes& axes = {}, ReduceOptions options = {},
                  std::string_view name = {});
Output reduce_all(const Output& x, const Axes& axes = {}, ReduceOptions options = {},
                  std::string_view name = {});
Output reduce_any(const Output& x, const Axes& axes = {}, ReduceOptions options = {},
                  std::string_view name = {});

struct Moments {
  Output mean;
  /// Divided by the count, not by one less.
  Output variance;
};

Moments moments(const Output& x, const Axes& axes = {}, ReduceOptions options = {},
                std::string_view name = {});

/// The first place of the extreme, as int64.
Output argmax(const Output& x, int axis = -1, std::string_view name = {});
Output argmin(const Output& x, int axis = -1, std::string_view name = {});

struct TopK {
  Output values;
  /// int32.
  Output indices;
};

/// The `k` largest along the last axis, largest first, and among equals the earliest first.
TopK top_k(const Output& x, int64_t k, std::string_view name = {});

struct CumsumOptions {
  /// Leaves each element out of its own sum.
  bool exclusive = false;
  bool reverse = false;
};

Output cumsum(const Output& x, int axis = 0, CumsumOptions options = {}, std::string_view name = {});

}  // namespace gradweave
