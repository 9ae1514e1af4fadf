#pragma once

#include <gradweave/core/op.h>

namespace gradweave {

/// One row of the first axis, in the same storage.
Tensor row_of(const Tensor& sequence, int64_t index);

/// Collects one tensor from each step of a loop.
class RowStack {
 public:
  /// `steps` is `any` unless their number is certain, which it is in `reverse`.
  RowStack(TensorInfo declared, int64_t steps, bool reverse)
      : declared_(std::move(declared)), steps_(steps), reverse_(reverse) {}

  /// The next row, for the caller to fill before it adds another.
  Tensor add(const Shape& row);
  void add_copy(const Tensor& row);
  /// Without rows, what the declared shape leaves open counts as 0.
  Tensor whole() const;

 private:
  TensorInfo declared_;
  int64_t steps_;
  bool reverse_;
  Shape row_;
  Tensor rows_;
  int64_t count_ = 0;
};

}  // namespace gradweave
