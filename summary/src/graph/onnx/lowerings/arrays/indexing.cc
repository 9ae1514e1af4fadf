// Ops that pick or change elements by index, or by their values.
#include "graph/onnx/lowerings/families.h"

namespace gradweave::onnx {
namespace {

Results gather_slices(Call& c) {
  const int axis = c.axis(0);
  return gather(c[0], from_end(c[1], size_at(c[0], axis)), axis);
}

/// Coordinates [..., depth] for the axes of `x` from `first` on.
Output coordinates_in(const Output& x, const Output& indices, int64_t first = 0) {
  return from_end(indices, part_along(sizes_of(x), 0, first, size_at(indices, -1) + first));
}

Results gather_pieces(Call& c) {
  const int64_t shared = c.count("batch_dims", 0, 0);
  const Output indices = coordinates_in(c[0], c[1], shared);
  if (shared == 0) return op("GatherNd", {c[0], indices});
  const int rank = rank_of(indices);
  const Output one_each = stack(dims_of(indices, 0, rank - 1) + Outputs{whole(c.graph, 1)});
  Outputs parts;
  for (int axis = 0; axis <= axis_in(shared - 1, rank); ++axis)
    parts.push_back(broadcast_to(count_to(size_at(indices, axis), rank - 1 - axis), one_each));
  return op("GatherNd", {c[0], concat(parts + Outputs{indices}, -1)});
}

Results scatter_into(Call& c, const Output& coordinates) {
  const std::string reduction = c.choice("reduction", {"none", "add", "max", "min"});
  if (reduction == "add") return c[0] + op("ScatterNd", {coordinates, c[2], sizes_of(c[0])});
  return op(reduction == "none"  ? "TensorScatterUpdate"
            : reduction == "max" ? "TensorScatterMax"
                                 : "TensorScatterMin",
            {c[0], coordinates, c[2]});
}

Results scatter_elements(Call& c) {
  const int axis = axis_in(c.integer("axis", 0), rank_of(c[1]));
  return scatter_into(c, coordinates_of(c[1], axis, size_at(c[0], axis)));
}

/// Writes each row's new steps into a cache.
Results write_steps(Call& c) {
  const Output cache = c[0], update = c[1];
  const int rank = rank_of(update), axis = axis_in(c.integer("axis", -2), rank);
  Output places = count_to(size_at(update, axis), rank - 1 - axis);
  if (c.has(2)) places = places + with_trailing_axes(c[2], rank - 1);
  if (c.choice("mode", {"linear", "circular"}) == "circular")
    places = floor_mod(places, size_at(cache, axis));
  return op(
      "TensorScatterUpdate",
      {cache, coordinates_of(broadcast_to(places, sizes_of(update)), axis, size_at(cache, axis)), update});
}

Results hot_one(Call& c) {
  const Output depth = as_number(c[1], DType::int64);
  const auto value = [&](int64_t place) { return gather(c[2], whole(c.graph, place)); };
  return op("OneHot",
            {c.opset < 11 ? cast(c[0], DType::int64) : from_end(c[0], depth), cast(depth, DType::int32),
             value(1), value(0)},
            {{"axis", c.integer("axis", -1)}});
}

Results compress(Call& c) {
  const Output places = reshape(where(c[1]), {-1});
  return c.has_attr("axis") ? gather(c[0], places, c.axis(0)) : gather(reshape(c[0], {-1}), places);
}

Results distinct_values(Call& c) {
  if (c.has_attr("axis") && rank_of(c[0]) != 1)
    fail("gradweave finds distinct elements, not distinct slices");
  c.ignore({"axis"});
  const Output x = reshape(c[0], {-1});
  auto [values, places] = unique(x);
  places = cast(places, DType::int64);
  const Output count = size_at(values, 0);
  if (c.flag("sorted", true)) {
    const Output order =
        cast(reverse(node_of("TopKV2", {values, cast(count, DType::int32)}).output(1), 0), DType::int64);
    values = gather(values, order);
    places = gather(segment_sum(count_to(count), order, count), places);
  }
  const Output firsts = op("TensorScatterMin", {fill(c.graph, sizes_of(values), size_at(x, 0), DType::int64),
                                                expand_dims(places, 1), count_to(size_at(x, 0))});
  return Outputs{values, firsts, places, segment_sum(ones_like(places), places, count)};
}

}  // namespace

Family indexing_lowerings() {
  return {
      {"Gather", gather_slices},
      {"GatherElements", [](Call& c) -> Results { return gather_elements(c[0], c[1], c.axis(0)); }},
      {"GatherND", gather_pieces},
      {"Scatter", scatter_elements},
      {"ScatterElements", scatter_elements},
      {"ScatterND", [](Call& c) -> Results { return scatter_into(c, coordinates_in(c[0], c[1])); }},
      {"TensorScatter", write_steps},
      {"OneHot", hot_one},
      {"Compress", compress},
      {"Unique", distinct_values},
      {"NonZero",
       [](Call& c) -> Results {
         return transpose(where(c[0]), {1, 0});
       }},
  };
}

}  // namespace gradweave::onnx
