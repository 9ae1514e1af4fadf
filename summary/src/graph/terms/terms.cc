#include "graph/terms/terms.h"

#include <numeric>

#include "core/structural_ops.h"

namespace gradweave::terms {

Node node_of(std::string_view type, const Outputs& inputs, Attrs attrs) {
  if (inputs.empty()) fail("it has no input");
  return inputs[0].graph().add(builtin_op(type), inputs, std::move(attrs));
}

int64_t checked_count(std::string_view name, int64_t number, int64_t least) {
  constexpr int64_t most = 1 << 20;
  if (number < least || number > most) fail("{} must be from {} to {}, not {}", name, least, most, number);
  return number;
}

int64_t checked_few(std::string_view name, int64_t number) {
  constexpr int64_t most = 1024;
  if (number > most) fail("{} must be at most {}, not {}", name, most, number);
  return number;
}

Output whole(const Graph& graph, int64_t number) { return constant(graph, Tensor::scalar(number)); }
Output wholes(const Graph& graph, const Dims& numbers) {
  return constant(graph, Tensor::of({numbers.size()}, numbers));
}

Output as_scalar(const Output& x) { return x.shape().rank() == 0 ? x : reshape(x, Dims()); }
Output as_list(const Output& x) { return cast(x.shape().rank() == 1 ? x : reshape(x, {-1}), DType::int64); }
Output as_number(const Output& x, DType dtype) { return cast(as_scalar(x), dtype); }

Output ensure_shape(const Output& x, const Shape& shape) {
  return op("EnsureShape", {x}, {{"shape", shape}});
}

std::optional<Dims> known(const Output& integers) {
  const Tensor& value = info_of(integers).value;
  return value ? std::optional(value.to_vector<int64_t>()) : std::nullopt;
}

std::optional<double> known_number(const Output& x) {
  const Tensor& value = info_of(x).value;
  return value && value.size() == 1 ? std::optional(value.item<double>()) : std::nullopt;
}

int rank_of(const Output& x) {
  if (!x.shape().has_rank())
    fail("the rank of '{}' must be known; save the model with the shapes of its tensors", x.name());
  return x.shape().rank();
}

int64_t known_size(const Output& x, int axis) {
  const int64_t size = x.shape()[axis_in(axis, rank_of(x))];
  if (size == any) fail("axis {} of '{}' {} must have a fixed size", axis, x.name(), x.shape());
  return size;
}

int axis_in(int64_t axis, int rank) {
  if (axis < -rank || axis >= rank) fail("there is no axis {} among {}", axis, rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

Dims count_from(int64_t first, int64_t end) {
  Dims numbers(std::max<int64_t>(end - first, 0));
  std::iota(numbers.begin(), numbers.end(), first);
  return numbers;
}

Output sizes_of(const Output& x) { return op("Shape", {x}, {{"out_type", DType::int64}}); }
Output size_at(const Output& x, int axis) { return strided_slice(sizes_of(x), {{.at = axis}}); }

Outputs dims_of(const Output& x, int begin, std::optional<int> end) {
  const int rank = rank_of(x);
  if (begin < 0 || begin > end.value_or(rank) || end.value_or(rank) > rank)
    fail("{} has too few axes", x.shape());
  const Outputs all = entries_of(sizes_of(x));
  return {all.begin() + begin, all.begin() + end.value_or(rank)};
}

Outputs entries_of(const Output& vector) {
  Outputs entries(checked_few("the length of a list", known_size(vector, 0)));
  for (int64_t place = 0; Output & entry : entries) entry = strided_slice(vector, {{.at = place++}});
  return entries;
}

Outputs operator+(Outputs first, const Outputs& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Output product_of(const Graph& graph, const Outputs& sizes) {
  if (sizes.empty()) return whole(graph, 1);
  return std::accumulate(sizes.begin() + 1, sizes.end(), sizes[0],
                         [](const Output& a, const Output& b) { return a * b; });
}

Output shaped(const Output& x, const Outputs& dims) {
  return dims.empty() ? as_scalar(x) : reshape(x, stack(dims));
}

Output count_to(const Output& count, int trailing) {
  return with_trailing_axes(range(count.graph(), 0, count, 1, DType::int64), trailing);
}

Output with_trailing_axes(const Output& x, int count) {
  Output result = x;
  for (int added = 0; added < count; ++added) result = expand_dims(result, -1);
  return result;
}

Output from_end(const Output& indices, const Output& size) {
  const std::optional<Dims> given = known(indices);
  Output wide = cast(indices, DType::int64);
  if (given && std::ranges::none_of(*given, [](int64_t index) { return index < 0; })) return wide;
  return select(less(wide, 0), wide + size, wide);
}

Output is_within(const Output& places, const Output& last) {
  return logical_and(greater_equal(places, 0), less_equal(places, last));
}

Output spread(const Output& values, const Output& axes, const Output& defaults) {
  const Output places = axes ? from_end(axes, size_at(defaults, 0)) : count_to(size_at(values, 0));
  const std::optional<Dims> listed = known(places);
  if (!listed) return op("TensorScatterUpdate", {defaults, expand_dims(places, 1), values});
  // Entry by entry, so that those which are known stay known.
  Outputs entries = entries_of(defaults);
  if (known_size(values, 0) != std::ssize(*listed))
    fail("it has {} values for {} axes", values.shape()[0], listed->size());
  for (size_t place = 0; const Output& value : entries_of(values))
    entries[axis_in((*listed)[place++], static_cast<int>(entries.size()))] = value;
  return entries.empty() ? defaults : stack(entries);
}

Output permuted(const Output& x, const Dims& order) {
  return order == count_from(0, std::ssize(order)) && x.shape().rank() == std::ssize(order)
             ? x
             : transpose(x, order);
}

Output move_axis(const Output& x, int64_t from, int64_t to) {
  const int rank = rank_of(x), source = axis_in(from, rank);
  Dims order = count_from(0, rank);
  order.erase(order.begin() + source);
  order.insert(order.begin() + axis_in(to, rank), source);
  return permuted(x, order);
}

Output part_along(const Output& x, int axis, const Operand& begin, const Operand& end) {
  const Graph graph = x.graph();
  const int leading = axis >= 0 ? axis : axis_in(axis, rank_of(x));
  if (leading > 30) fail("cannot slice axis {}", leading);
  const auto listed = [&](const Operand& last) {
    return stack(Outputs(leading, whole(graph, 0)) + Outputs{last.in(graph, DType::int64)});
  };
  const int64_t untouched = (int64_t{1} << leading) - 1;
  return op("StridedSlice", {x, listed(begin), listed(end), wholes(graph, Dims(leading + 1, 1))},
            {{"begin_mask", untouched}, {"end_mask", untouched}});
}

Output root_of(const Output& sum, double order) {
  const Output is_zero = equal(sum, 0), positive = select(is_zero, 1, sum);
  return order == 1 ? sum : select(is_zero, 0, order == 2 ? sqrt(positive) : pow(positive, 1 / order));
}

Output padded(const Output& x, const Outputs& before, const Outputs& after, const Output& value) {
  Output result = x;
  const Output given = stack({stack(before), stack(after)}, 1);
  const std::optional<Dims> numbers = known(given);
  if (!numbers || std::ranges::max(*numbers) > 0) {
    const Output added = maximum(given, 0);
    result = op("Pad", {x, added});
    if (value && known_number(value) != 0) {
      const Output inside = fill(x.graph(), sizes_of(x), true, DType::boolean);
      // Not all integers can be selected.
      const DType wide = is_floating(x.dtype()) || x.dtype() == DType::boolean ? x.dtype() : DType::int64;
      result =
          cast(select(op("Pad", {inside, added}), cast(result, wide), as_number(value, wide)), x.dtype());
    }
  }
  if (numbers && std::ranges::min(*numbers) >= 0) return result;
  const Output first = maximum(-stack(before), 0);
  return op("Slice", {result, first, sizes_of(result) - first - maximum(-stack(after), 0)});
}

Output padded_from_within(const Output& x, const Outputs& before, const Outputs& after,
                          std::string_view mode) {
  Output result = x;
  for (int axis = 0; axis < rank_of(x); ++axis) {
    if (known_number(before.at(axis)) == 0 && known_number(after.at(axis)) == 0) continue;
    const Output size = size_at(x, axis),
                 places = range(x.graph(), -before[axis], size + after[axis], 1, DType::int64);
    const bool repeats = mode == "symmetric";
    const Output period = maximum(2 * size - (repeats ? 0 : 2), 1), phase = floor_mod(places, period);
    result = gather(result,
                    mode == "edge"   ? clip_by_value(places, 0, size - 1)
                    : mode == "wrap" ? floor_mod(places, size)
                                     : minimum(phase, period - phase - (repeats ? 1 : 0)),
                    axis);
  }
  return result;
}

Output reversed_sequences(const Output& x, const Output& lengths, int64_t batch, int64_t time) {
  const int rank = rank_of(x), axis = axis_in(time, rank);
  const Output steps = count_to(size_at(x, axis), rank - 1 - axis),
               ends = with_trailing_axes(cast(lengths, DType::int64), rank - 1 - axis_in(batch, rank));
  return gather_elements(x, broadcast_to(select(less(steps, ends), ends - 1 - steps, steps), sizes_of(x)),
                         axis);
}

Output coordinates_of(const Output& indices, int axis, const Output& size) {
  const int rank = rank_of(indices);
  Outputs coordinates = dims_of(indices);
  for (int other = 0; other < rank; ++other) {
    coordinates[other] =
        other == axis ? from_end(indices, size)
                      : broadcast_to(count_to(coordinates[other], rank - 1 - other), sizes_of(indices));
  }
  return stack(coordinates, -1);
}

Output gather_elements(const Output& x, const Output& indices, int axis) {
  return op("GatherNd", {x, coordinates_of(indices, axis_in(axis, rank_of(indices)), size_at(x, axis))});
}

Output product(const Output& a, const Output& b, MatMulOptions options) {
  if (is_floating(a.dtype())) return matmul(a, b, options);
  return cast(matmul(cast(a, DType::float64), cast(b, DType::float64), options), a.dtype());
}

Output matrix_product(const Output& a, const Output& b) {
  const bool is_row = a.shape().rank() == 1, is_column = b.shape().rank() == 1;
  Output result = product(is_row ? expand_dims(a, 0) : a, is_column ? expand_dims(b, 1) : b);
  if (is_row) result = squeeze(result, -2);
  return is_column ? squeeze(result, -1) : result;
}

}  // namespace gradweave::terms
