#pragma once

#include "vector.h"

namespace gradweave::kernels::GRADWEAVE_VARIANT {

/// Asks for one cache line of the memory at a time.
class Prefetcher {
 public:
  explicit Prefetcher(const Prefetch& prefetch)
      : line_(prefetch.data), end_(line_ + prefetch.length), memory_(prefetch) {}

  bool is_done() const { return memory_.runs <= 0; }
  GRADWEAVE_INLINE void fetch() {
    __builtin_prefetch(line_, 0, 2);
    line_ += 16;
    if (line_ < end_) return;
    if (--memory_.runs > 0) end_ += memory_.stride;
    line_ = end_ - memory_.length;
  }

 private:
  const float* line_;
  const float* end_;
  Prefetch memory_;
};

}  // namespace gradweave::kernels::GRADWEAVE_VARIANT
