#pragma once

#include "vector.h"

namespace gradweave::kernels::GRADWEAVE_VARIANT {

/// Asks for one cache line of the upcoming memory at a time.
class Fetcher {
 public:
  explicit Fetcher(const Upcoming& upcoming)
      : line_(upcoming.data), end_(line_ + upcoming.length), upcoming_(upcoming) {}

  bool is_done() const { return upcoming_.runs <= 0; }
  GRADWEAVE_INLINE void fetch() {
    __builtin_prefetch(line_, 0, 2);
    line_ += 16;
    if (line_ < end_) return;
    if (--upcoming_.runs > 0) end_ += upcoming_.stride;
    line_ = end_ - upcoming_.length;
  }

 private:
  const float* line_;
  const float* end_;
  Upcoming upcoming_;
};

}  // namespace gradweave::kernels::GRADWEAVE_VARIANT
