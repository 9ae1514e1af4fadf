// A slow array of doubles, in which the references are written so plainly that they can be trusted.
#pragma once

#include <cstdint>
#include <functional>
#include <vector>

namespace cases {

using Dims = std::vector<int64_t>;
using Index = std::vector<int64_t>;
using Doubles = std::vector<double>;

struct Array {
  Dims dims;
  Doubles values;

  int64_t rank() const { return static_cast<int64_t>(dims.size()); }
  /// Negative axes count from the end.
  int64_t axis(int64_t axis) const { return axis < 0 ? axis + rank() : axis; }
  int64_t dim(int64_t which) const { return dims[axis(which)]; }
  /// Broadcasts: leading entries that the array has no axis for, and those for axes of size 1, are ignored.
  double operator[](const Index& index) const;
  double at(int64_t image, int64_t row, int64_t column, int64_t channel) const;
};

Array generate(const Dims& dims, const std::function<double(const Index&)>& element);
Dims broadcast_dims(const Dims& a, const Dims& b);
Array map(const Array& x, const std::function<double(double)>& function);
Array map(const Array& a, const Array& b, const std::function<double(double, double)>& function);
/// Calls `function` on the elements along `axes`, which are left with size 1 or dropped.
Array reduce(const Array& x, const Dims& axes, bool keep_dims,
             const std::function<double(const Doubles&)>& function);
/// The elements along `axis` that pass through `index`.
Doubles line(const Array& x, Index index, int64_t axis);

double sum(const Doubles& values);
double mean(const Doubles& values);
double variance(const Doubles& values);

Array operator+(const Array& a, const Array& b);
Array operator-(const Array& a, const Array& b);
Array operator*(const Array& a, const Array& b);
Array operator/(const Array& a, const Array& b);
inline Array scalar(double value) { return {{}, {value}}; }

Array product(const Array& a, const Array& b, bool transpose_a = false, bool transpose_b = false);
Array log_softmax(const Array& logits);
Array softmax(const Array& logits);

/// `list` with one entry changed, put in or taken out.
Index with(Index list, int64_t place, int64_t value);
Index inserted(Index list, int64_t place, int64_t value);
Index erased(Index list, int64_t place);

}  // namespace cases
