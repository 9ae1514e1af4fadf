// The small lists of integers that ops take.
#pragma once

#include <gradweave/core/sources.h>

#include <optional>

namespace gradweave {

/// A shape, a position or the like: numbers, an integer vector of the graph, or a mix of numbers and integer
/// scalars such as `{dim(x, 0), 784}`.
class Integers {
 public:
  Integers(std::initializer_list<Operand> entries) : entries_(entries) {}
  Integers(const std::vector<int64_t>& numbers) : entries_(numbers.begin(), numbers.end()) {}
  Integers(const Shape& shape);
  Integers(Output vector) : vector_(std::move(vector)) {}

  /// As a vector of `graph`.
  Output in(const Graph& graph) const;

 private:
  std::vector<Operand> entries_;
  Output vector_;
};

/// The axes that an op works along; negative ones count from the end. By default, all of them.
class Axes {
 public:
  Axes() = default;
  Axes(int axis) : Axes({axis}) {}
  Axes(std::initializer_list<int> axes) : axes_(std::in_place, axes.begin(), axes.end()) {}
  Axes(std::vector<int64_t> axes) : axes_(std::move(axes)) {}

  /// Nothing stands for all.
  const std::optional<std::vector<int64_t>>& list() const { return axes_; }

 private:
  std::optional<std::vector<int64_t>> axes_;
};

/// A size in an image: `2` or `{2, 1}`.
struct Size2D {
  Size2D(int64_t both) : height(both), width(both) {}
  Size2D(int64_t height, int64_t width) : height(height), width(width) {}
  int64_t height;
  int64_t width;
};

}  // namespace gradweave
