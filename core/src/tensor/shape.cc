#include <gradweave/core/shape.h>

#include <algorithm>
#include <ostream>

#include "core/arithmetic.h"
#include "core/limit_checks.h"

namespace gradweave {
namespace {

void check_rank(int64_t rank) {
  if (rank < 0) fail("a shape cannot have {} dimensions", rank);
  check_limit(&Limits::rank, rank, "a shape of {} dimensions", rank);
}

std::vector<int64_t> to_dims(std::initializer_list<detail::Integer> integers) {
  std::vector<int64_t> dims;
  dims.reserve(integers.size());
  for (const detail::Integer integer : integers) dims.push_back(integer.value);
  return dims;
}

}  // namespace

int64_t checked_sum(int64_t a, int64_t b) {
  int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) fail("the size {} + {} overflows", a, b);
  return sum;
}

int64_t checked_product(int64_t a, int64_t b) {
  int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) fail("the size {} x {} overflows", a, b);
  return product;
}

Shape::Shape(std::initializer_list<detail::Integer> dims) : Shape(to_dims(dims)) {}

constinit const Shape::Record Shape::scalar_record{{}, 1, 0};
constinit const Shape::Record Shape::unknown_record{{}, any, any};

Shape::Shape(std::vector<int64_t> dims) {
  if (dims.empty()) return;
  const int64_t rank = std::ssize(dims);
  check_rank(rank);
  // Zeros are left out, so that no product of some of the dimensions can overflow either.
  int64_t product = 1, least = 1;
  for (const int64_t dim : dims) {
    if (dim < any) fail("a dimension cannot be negative: {}", list_text(dims));
    if (__builtin_mul_overflow(product, std::max<int64_t>(dim, 1), &product)) {
      fail("the shape {} has more elements than can be counted", list_text(dims));
    }
    least = std::min(least, dim);
  }
  record_ =
      std::make_shared<Record>(Record{std::move(dims), least < 1 ? least : product, static_cast<int>(rank)});
}

Shape Shape::unknown() {
  Shape shape;
  shape.record_ = {std::shared_ptr<void>(), &unknown_record};
  return shape;
}

Shape Shape::of_rank(int64_t rank) {
  check_rank(rank);
  return Shape(std::vector<int64_t>(rank, any));
}

int64_t Shape::operator[](int64_t axis) const {
  if (!has_rank()) return any;
  if (axis < -rank() || axis >= rank()) fail("the shape {} has no axis {}", *this, axis);
  return dims()[axis < 0 ? axis + rank() : axis];
}

bool Shape::is_compatible_with(const Shape& other) const {
  if (!has_rank() || !other.has_rank()) return true;
  return std::ranges::equal(dims(), other.dims(),
                            [](int64_t a, int64_t b) { return a == b || a == any || b == any; });
}

std::string to_string(const Shape& shape) {
  if (!shape.has_rank()) return "[...]";
  std::string text;
  for (const int64_t dim : shape.dims()) {
    text += text.empty() ? "" : ", ";
    text += dim == any ? "?" : std::to_string(dim);
  }
  return "[" + text + "]";
}

std::ostream& operator<<(std::ostream& stream, const Shape& shape) { return stream << to_string(shape); }

}  // namespace gradweave
