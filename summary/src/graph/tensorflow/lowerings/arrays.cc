// Ops that pad, pick and sort out.
#include "graph/tensorflow/lowerings/lowerings.h"

namespace gradweave::tf {
namespace {

using C = const Call&;

/// `side` is 0 for what goes before, and 1 for what goes after.
Outputs paddings_of(C c, int side) {
  return entries_of(strided_slice(reshape(cast(c[1], DType::int64), {rank_of(c[0]), 2}), {{}, {.at = side}}));
}

Outputs pad_with_value(C c) {
  return {rank_of(c[0]) == 0 ? c[0] : padded(c[0], paddings_of(c, 0), paddings_of(c, 1), c[2])};
}

Outputs pad_by_mirror(C c) {
  const bool repeats = c.attrs.get<std::string>("mode") == "SYMMETRIC";
  return {padded_from_within(c[0], paddings_of(c, 0), paddings_of(c, 1), repeats ? "symmetric" : "reflect")};
}

/// The batch and the gathered axis become one, in which each member of the batch has a range of its own.
Outputs gather_by_batch(C c) {
  const Output &x = c[0], indices = cast(c[1], DType::int64);
  const std::optional<double> given = known_number(c[2]);
  const int64_t asked = c.integer("batch_dims", 0);
  if (!given || asked == 0) fail("its axis must be a constant");
  const int axis = axis_in(Tensor::scalar(*given).cast(DType::int64).item<int64_t>(), rank_of(x));
  const int batch = axis_in(asked, rank_of(indices) + (asked > 0));
  if (batch > axis) fail("its axis {} lies among its {} batch_dims", axis, batch);
  const Output members = product_of(c.graph, dims_of(x, 0, batch)), length = size_at(x, axis);
  const Output between = product_of(c.graph, dims_of(x, batch, axis)),
               inner = product_of(c.graph, dims_of(x, axis + 1));
  const Output source = transpose(shaped(x, {members, between, length, inner}), {1, 0, 2, 3});
  const Output own = shaped(indices, {members, product_of(c.graph, dims_of(indices, batch))});
  const Output places =
      select(logical_and(greater_equal(own, 0), less(own, length)), own + count_to(members, 1) * length, -1);
  const Output picked = gather(shaped(source, {between, members * length, inner}), places, 1);
  return {shaped(transpose(picked, {1, 0, 2, 3}),
                 dims_of(x, 0, axis) + dims_of(indices, batch) + dims_of(x, axis + 1))};
}

Outputs keep_band(C c) {
  const Output below = count_to(size_at(c[0], -2), 1) - count_to(size_at(c[0], -1));
  const auto is_near = [](const Output& distance, const Output& reach) {
    return logical_or(less(reach, 0), less_equal(distance, cast(reach, DType::int64)));
  };
  return {select(logical_and(is_near(below, c[1]), is_near(-below, c[2])), c[0], zeros_like(c[0]))};
}

Outputs suppress(C c) {
  const auto real = [&](double number) { return Operand(number).in(c.graph, DType::float32); };
  const Output overlap = c.inputs.size() > 3 ? c[3] : real(c.attrs.get("iou_threshold", 0.5));
  const Output kept =
      op("NonMaxSuppressionV3", {c[0], c[1], c[2], overlap, c.inputs.size() > 4 ? c[4] : real(-infinity)});
  if (!c.type.ends_with("V4")) return {kept};
  if (!c.attrs.get("pad_to_max_output_size", false)) return {kept, dim(kept, 0)};
  return {concat({kept, fill(c.graph, {c[2] - dim(kept, 0)}, 0, DType::int32)}, 0), dim(kept, 0)};
}

Outputs partition(C c) {
  Outputs parts(
      checked_few("num_partitions", checked_count("num_partitions", c.integer("num_partitions", 0), 1)));
  for (int part = 0; Output & rows : parts) rows = boolean_mask(c[0], equal(c[1], part++));
  return parts;
}

}  // namespace

Family array_lowerings() {
  return {
      {"PadV2", pad_with_value},
      {"MirrorPad", pad_by_mirror},
      {"GatherV2", gather_by_batch},
      {"MatrixBandPart", keep_band},
      {"NonMaxSuppression", suppress},
      {"NonMaxSuppressionV2", suppress},
      {"NonMaxSuppressionV4", suppress},
      {"DynamicPartition", partition},
      {"ReverseSequence",
       [](C c) -> Outputs {
         return {reversed_sequences(c[0], c[1], c.integer("batch_dim", 0), c.attrs.get<int64_t>("seq_dim"))};
       }},
      {"TopK",
       [](C c) -> Outputs {
         const TopK top = top_k(c[0], c.attrs.get<int64_t>("k"));
         return {top.values, top.indices};
       }},
      {"TensorScatterAdd",
       [](C c) -> Outputs {
         return {c[0] + op("ScatterNd", {c[1], c[2], cast(shape_of(c[0]), c[1].dtype())})};
       }},
      {"SegmentSum",
       [](C c) -> Outputs { return {segment_sum(c[0], c[1], maximum(reduce_max(c[1]), -1) + 1)}; }},
  };
}

}  // namespace gradweave::tf
