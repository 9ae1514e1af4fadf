#pragma once

#include "vector.h"

namespace gradweave::kernels::GRADWEAVE_VARIANT {

/// Asks for one cache line at a time: first of what the next strip needs, and then of the product's
/// `prefetch`.
class Prefetcher {
 public:
  explicit Prefetcher(const Prefetch& prefetch) : current_(prefetch) {}

  /// Drops what is left of the last strip's.
  void put_first(const Prefetch& a, const Prefetch& c) {
    if (waiting_ == 0) queue_[0] = current_;
    queue_[1] = Cursor(c);
    current_ = Cursor(a);
    waiting_ = 2;
    skip_finished();
  }

  /// Neighbouring lines to ask for. When nothing is left, the same one again and again.
  struct Lines {
    const float* first;
    int64_t count;
    int64_t step;
  };

  GRADWEAVE_INLINE Lines take(int64_t most) {
    if (current_.runs <= 0) return {reinterpret_cast<const float*>(this), most, 0};
    const Lines lines{current_.line,
                      smaller(most, larger<int64_t>((current_.end - current_.line + 15) / 16, 1)), 16};
    current_.line += 16 * lines.count;
    if (current_.line >= current_.end) next_run();
    return lines;
  }

 private:
  struct Cursor {
    Cursor() = default;
    explicit Cursor(const Prefetch& memory)
        : line(memory.data),
          end(line + memory.length),
          runs(memory.runs),
          length(memory.length),
          stride(memory.stride) {}

    const float* line;
    const float* end;
    int64_t runs;
    int64_t length;
    int64_t stride;
  };

  GRADWEAVE_INLINE void next_run() {
    if (--current_.runs <= 0) return skip_finished();
    current_.end += current_.stride;
    current_.line = current_.end - current_.length;
  }

  GRADWEAVE_INLINE void skip_finished() {
    while (current_.runs <= 0 && waiting_ > 0) current_ = queue_[--waiting_];
  }

  Cursor current_;
  Cursor queue_[2];
  int waiting_ = 0;
};

}  // namespace gradweave::kernels::GRADWEAVE_VARIANT
