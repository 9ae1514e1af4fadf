#include "run/row_stack.h"

#include "core/arithmetic.h"
#include "core/limit_checks.h"

namespace gradweave {

Tensor row_of(const Tensor& sequence, int64_t index) {
  const std::vector<int64_t>& dims = sequence.shape().dims();
  return sequence.rows(index, index + 1).reshape(Shape(std::vector(dims.begin() + 1, dims.end())));
}

Tensor RowStack::add(const Shape& row) {
  if (count_ == 0) row_ = row;
  if (row != row_) fail("cannot stack {} from step {} on {} from step 0", row, count_, row_);
  if (!rows_ || count_ == rows_.shape()[0]) {
    std::vector<int64_t> dims = row.dims();
    dims.insert(dims.begin(), steps_ != any ? steps_ : std::max<int64_t>(2 * count_, 1));
    const int64_t bytes = checked_product(Shape(dims).size(), static_cast<int64_t>(size_of(declared_.dtype)));
    check_limit(&Limits::run_bytes, bytes, "a loop that stacks {} bytes", bytes);
    Tensor larger = Tensor::uninitialized(declared_.dtype, Shape(dims));
    if (rows_) copy_elements(declared_.dtype, rows_.data(), larger.data(), rows_.size());
    rows_ = larger;
  }
  ++count_;
  return row_of(rows_, reverse_ ? steps_ - count_ : count_ - 1);
}

void RowStack::add_copy(const Tensor& row) {
  copy_elements(row.dtype(), row.data(), add(row.shape()).data(), row.size());
}

Tensor RowStack::whole() const {
  if (rows_) return rows_.rows(0, count_);
  std::vector<int64_t> dims = declared_.shape.has_rank() ? declared_.shape.dims() : std::vector{any};
  std::ranges::replace(dims, any, 0);
  dims[0] = 0;
  return {declared_.dtype, Shape(dims)};
}

}  // namespace gradweave
