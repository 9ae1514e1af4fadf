#pragma once

#include "compute/isa.h"
#include "support/window.h"

namespace gradweave {

/// A 3x3 filter's gradient from the winners of the pool behind it. Sizes count floats.
class PooledFilterGradient {
 public:
  /// Nothing where the convolution's own method is quicker.
  static std::optional<PooledFilterGradient> find(const Convolution& convolution,
                                                  const kernels::Pool2x2Shape& pool);

  int64_t scratch_size() const { return round_up(kernel_table().tuned.pooled_filter_scratch(shape_), 16); }
  int64_t sums_size() const { return round_up(shape_.channels, lanes_) * shape_.pool.channels * taps; }
  void add_image(const float* x, const float* dy, const uint8_t* winners, float* sums, float* scratch) const {
    kernel_table().tuned.add_pooled_filter_gradient(shape_, x, dy, winners, sums, scratch);
  }
  /// Puts the sums into the filter's order.
  void finish_sums(const float* sums, float* dfilter) const;

 private:
  static constexpr int64_t taps = 9;

  kernels::PooledFilter shape_{};
  int64_t lanes_ = kernel_table().tuned.panel / 2;
};

}  // namespace gradweave
