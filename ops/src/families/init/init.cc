#include <gradweave/ops/init.h>

#include <cmath>

#include "support/compose.h"

namespace gradweave::init {
namespace {

struct Fans {
  double in;
  double out;
};

Fans fans_of(const Shape& shape) {
  const auto size = static_cast<double>(std::max<int64_t>(shape.size(), 1));
  if (shape.rank() < 2 || shape.size() == 0) return {size, size};
  return {size / static_cast<double>(shape[-1]), size / static_cast<double>(shape[-2])};
}

}  // namespace

Initializer zeros() { return constant(0); }
Initializer ones() { return constant(1); }

Initializer constant(double value) {
  return [value](const Graph& graph, const Shape& shape, DType dtype) {
    return shape.rank() == 0 ? Operand(value).in(graph, dtype) : fill(graph, shape, value, dtype);
  };
}

Initializer values(const Tensor& values) {
  return [copy = values.clone()](const Graph& graph, const Shape&, DType dtype) {
    return gradweave::constant(graph, copy.cast(dtype));
  };
}

Initializer from(const Output& source) {
  return [source](const Graph&, const Shape&, DType) { return source; };
}

Initializer uniform(double low, double high) {
  return [=](const Graph& graph, const Shape& shape, DType dtype) {
    return random_uniform(graph, shape, {low, high, dtype});
  };
}

Initializer normal(double stddev) {
  return [=](const Graph& graph, const Shape& shape, DType dtype) {
    return random_normal(graph, shape, {0, stddev, dtype});
  };
}

Initializer truncated_normal(double stddev) {
  return [=](const Graph& graph, const Shape& shape, DType dtype) {
    return gradweave::truncated_normal(graph, shape, {0, stddev, dtype});
  };
}

Initializer glorot_uniform() {
  return [](const Graph& graph, const Shape& shape, DType dtype) {
    const Fans fans = fans_of(shape);
    const double limit = std::sqrt(6 / (fans.in + fans.out));
    return uniform(-limit, limit)(graph, shape, dtype);
  };
}

Initializer he_normal() {
  return [](const Graph& graph, const Shape& shape, DType dtype) {
    constexpr double stddev_after_truncation = 0.87962566103423978;
    return truncated_normal(std::sqrt(2 / fans_of(shape).in) / stddev_after_truncation)(graph, shape, dtype);
  };
}

}  // namespace gradweave::init
