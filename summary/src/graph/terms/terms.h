// What lowerings are written in, beside the public builders. Sizes and indices are int64, as in ONNX, and are
// tensors of the graph, so that one lowering serves fixed and free dimensions.
#pragma once

#include <gradweave/ops.h>

#include "core/fail.h"

namespace gradweave::terms {

using Dims = std::vector<int64_t>;
using Outputs = std::vector<Output>;

inline constexpr double infinity = std::numeric_limits<double>::infinity();

Node node_of(std::string_view type, const Outputs& inputs, Attrs attrs = {});
inline Output op(std::string_view type, const Outputs& inputs, Attrs attrs = {}) {
  return node_of(type, inputs, std::move(attrs)).output();
}

int64_t checked_count(std::string_view name, int64_t number, int64_t least);
/// For a number of which each costs a few nodes.
int64_t checked_few(std::string_view name, int64_t number);

Output whole(const Graph& graph, int64_t number);
Output wholes(const Graph& graph, const Dims& numbers);
/// A tensor of one element as a scalar, and integers as an int64 vector.
Output as_scalar(const Output& x);
Output as_list(const Output& x);
Output as_number(const Output& x, DType dtype);

/// The same tensor, with what `shape` tells of it.
Output ensure_shape(const Output& x, const Shape& shape);

/// The entries, if they are known as the graph is built.
std::optional<Dims> known(const Output& integers);
/// The value of a constant with one element.
std::optional<double> known_number(const Output& x);
/// These throw for what is not known.
int rank_of(const Output& x);
int64_t known_size(const Output& x, int axis);
/// As a number from 0.
int axis_in(int64_t axis, int rank);
Dims count_from(int64_t first, int64_t end);

Output sizes_of(const Output& x);
Output size_at(const Output& x, int axis);
/// Scalars: the sizes from axis `begin` up to `end`, by default all, or the entries of a vector.
Outputs dims_of(const Output& x, int begin = 0, std::optional<int> end = {});
Outputs entries_of(const Output& vector);
Outputs operator+(Outputs first, const Outputs& second);
Output product_of(const Graph& graph, const Outputs& sizes);
Output shaped(const Output& x, const Outputs& dims);
/// 0, 1, 2 and so on, with `trailing` further axes of size 1.
Output count_to(const Output& count, int trailing = 0);
Output with_trailing_axes(const Output& x, int count);

/// Indices of which the negative ones count from the end.
Output from_end(const Output& indices, const Output& size);
/// From 0 to `last`, both included.
Output is_within(const Output& places, const Output& last);
/// `defaults`, with `values` at `axes`, or from the start on if there are none.
Output spread(const Output& values, const Output& axes, const Output& defaults);

Output permuted(const Output& x, const Dims& order);
Output move_axis(const Output& x, int64_t from, int64_t to);
/// The part from `begin` up to `end` of one axis, with Python's meaning.
Output part_along(const Output& x, int axis, const Operand& begin, const Operand& end);
/// Negative numbers cut off. `value` may be no tensor, for zeros.
Output padded(const Output& x, const Outputs& before, const Outputs& after, const Output& value = {});
/// The coordinates [..., rank] of each element of `indices`. That along `axis` is the element's value.
Output coordinates_of(const Output& indices, int axis, const Output& size);
Output gather_elements(const Output& x, const Output& indices, int axis);
/// A product of integers is exact up to 2^53.
Output product(const Output& a, const Output& b, MatMulOptions options = {});
/// NumPy's `matmul`, which takes vectors too.
Output matrix_product(const Output& a, const Output& b);
/// A sum of products over named axes, such as "ij,jk->ik".
Output einstein_sum(std::string equation, const Outputs& inputs);
/// For a norm. As in PyTorch, its gradient at 0 is 0.
Output root_of(const Output& sum, double order);
/// `mode` is "edge", "wrap", "reflect" or, to repeat the outermost element too, "symmetric".
Output padded_from_within(const Output& x, const Outputs& before, const Outputs& after,
                          std::string_view mode);
/// Reverses the first `lengths[i]` elements along `time`, for each place i along `batch`.
Output reversed_sequences(const Output& x, const Output& lengths, int64_t batch, int64_t time);

}  // namespace gradweave::terms
