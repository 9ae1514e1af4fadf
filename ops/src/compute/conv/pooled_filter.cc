#include "compute/conv/pooled_filter.h"

namespace gradweave {

std::optional<PooledFilterGradient> PooledFilterGradient::find(const Convolution& convolution,
                                                               const kernels::Pool2x2Shape& pool) {
  const auto& [y, x, channels] = convolution.window;
  PooledFilterGradient found;
  found.shape_ = {y.input, x.input, channels, y.padding, x.padding, pool};
  // Short lists do not repay their registers' loads and stores, and a long row overflows the cache.
  const bool suits =
      pool.pooled_height * pool.pooled_width >= 16 && pool.pooled_width <= 128 && 2 * channels > found.lanes_;
  return suits && convolution.groups == 1 && y.size == 3 && convolution.is_plain_square()
             ? std::optional(found)
             : std::nullopt;
}

void PooledFilterGradient::finish_sums(const float* sums, float* dfilter) const {
  const int64_t filters = shape_.pool.channels;
  parallel_ranges(shape_.channels, lanes_, [&](int64_t begin, int64_t end, int) {
    for (int64_t tap = 0; tap < taps; ++tap) {
      for (int64_t channel = begin; channel < end; ++channel) {
        const float* from = sums + begin * filters * taps + tap * lanes_ + channel - begin;
        float* to = dfilter + (tap * shape_.channels + channel) * filters;
        for (int64_t filter = 0; filter < filters; ++filter) to[filter] = from[filter * taps * lanes_];
      }
    }
  });
}

}  // namespace gradweave
