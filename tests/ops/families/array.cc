#include "array.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace cases {

double Array::operator[](const Index& index) const {
  int64_t offset = 0;
  for (size_t axis = 0; axis < dims.size(); ++axis) {
    offset = offset * dims[axis] + (dims[axis] == 1 ? 0 : index[index.size() - dims.size() + axis]);
  }
  return values.at(offset);
}

double Array::at(int64_t image, int64_t row, int64_t column, int64_t channel) const {
  return values.at(((image * dims[1] + row) * dims[2] + column) * dims[3] + channel);
}

Array generate(const Dims& dims, const std::function<double(const Index&)>& element) {
  Array result{dims, Doubles(std::accumulate(dims.begin(), dims.end(), int64_t{1}, std::multiplies()))};
  Index index(dims.size());
  for (double& value : result.values) {
    value = element(index);
    for (size_t axis = dims.size(); axis-- > 0 && ++index[axis] == dims[axis];) index[axis] = 0;
  }
  return result;
}

Dims broadcast_dims(const Dims& a, const Dims& b) {
  if (a.size() < b.size()) return broadcast_dims(b, a);
  Dims dims = a;
  for (size_t back = 1; back <= b.size(); ++back) {
    if (b[b.size() - back] != 1) dims[dims.size() - back] = b[b.size() - back];
  }
  return dims;
}

Array map(const Array& x, const std::function<double(double)>& function) {
  return generate(x.dims, [&](const Index& index) { return function(x[index]); });
}

Array map(const Array& a, const Array& b, const std::function<double(double, double)>& function) {
  return generate(broadcast_dims(a.dims, b.dims),
                  [&](const Index& index) { return function(a[index], b[index]); });
}

Array reduce(const Array& x, const Dims& axes, bool keep_dims,
             const std::function<double(const Doubles&)>& function) {
  Dims outer = x.dims;
  Dims inner(x.dims.size(), 1);
  std::vector<bool> is_reduced(x.dims.size());
  for (const int64_t axis : axes) {
    outer[x.axis(axis)] = 1;
    inner[x.axis(axis)] = x.dim(axis);
    is_reduced[x.axis(axis)] = true;
  }
  Index index(x.dims.size());
  Array result = generate(outer, [&](const Index& kept) {
    return function(generate(inner, [&](const Index& along) {
                      std::ranges::transform(kept, along, index.begin(), std::plus());
                      return x[index];
                    }).values);
  });
  for (int64_t axis = x.rank() - 1; axis >= 0 && !keep_dims; --axis) {
    if (is_reduced[axis]) result.dims = erased(result.dims, axis);
  }
  return result;
}

Doubles line(const Array& x, Index index, int64_t axis) {
  Doubles values;
  int64_t& place = index[x.axis(axis)];
  for (place = 0; place < x.dim(axis); ++place) values.push_back(x[index]);
  return values;
}

double sum(const Doubles& values) {
  return static_cast<double>(std::accumulate(values.begin(), values.end(), 0.0L));
}
double mean(const Doubles& values) { return sum(values) / static_cast<double>(values.size()); }

double variance(const Doubles& values) {
  Doubles squares = values;
  const double centre = mean(values);
  for (double& value : squares) value = (value - centre) * (value - centre);
  return mean(squares);
}

Array operator+(const Array& a, const Array& b) { return map(a, b, std::plus()); }
Array operator-(const Array& a, const Array& b) { return map(a, b, std::minus()); }
Array operator*(const Array& a, const Array& b) { return map(a, b, std::multiplies()); }
Array operator/(const Array& a, const Array& b) { return map(a, b, std::divides()); }

Array product(const Array& a, const Array& b, bool transpose_a, bool transpose_b) {
  Dims dims = broadcast_dims({a.dims.begin(), a.dims.end() - 2}, {b.dims.begin(), b.dims.end() - 2});
  dims.push_back(a.dim(transpose_a ? -1 : -2));
  dims.push_back(b.dim(transpose_b ? -2 : -1));
  return generate(dims, [&](const Index& index) {
    Index left = index;
    Index right = index;
    if (transpose_a) left.back() = index.end()[-2];
    if (transpose_b) right.end()[-2] = index.back();
    double total = 0;
    for (int64_t inner = 0; inner < a.dim(transpose_a ? -2 : -1); ++inner) {
      left.end()[transpose_a ? -2 : -1] = right.end()[transpose_b ? -1 : -2] = inner;
      total += a[left] * b[right];
    }
    return total;
  });
}

Array log_softmax(const Array& logits) {
  const Array shifted = logits - reduce(logits, {-1}, true, [](const Doubles& row) {
                          return row.empty() ? 0 : std::ranges::max(row);
                        });
  const Array total = reduce(map(shifted, [](double x) { return std::exp(x); }), {-1}, true, sum);
  return shifted - map(total, [](double x) { return std::log(x); });
}

Array softmax(const Array& logits) {
  return map(log_softmax(logits), [](double x) { return std::exp(x); });
}

Index with(Index list, int64_t place, int64_t value) {
  list.at(place) = value;
  return list;
}

Index inserted(Index list, int64_t place, int64_t value) {
  list.insert(list.begin() + place, value);
  return list;
}

Index erased(Index list, int64_t place) {
  list.erase(list.begin() + place);
  return list;
}

}  // namespace cases
