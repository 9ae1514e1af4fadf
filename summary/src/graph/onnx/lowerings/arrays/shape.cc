// Ops that read a shape, give a tensor another, or reorder its axes.
#include "graph/onnx/lowerings/families.h"

namespace gradweave::onnx {
namespace {

Results shape_part(Call& c) {
  const Output sizes = sizes_of(c[0]);
  if (!c.has_attr("start") && !c.has_attr("end")) return sizes;
  return strided_slice(sizes, {{.begin = c.integer("start", 0), .end = c.integer("end", 1 << 20)}});
}

/// A 0 stands for the input's size on that axis.
Results give_shape(Call& c) {
  const Output x = c[0], asked = c.list("shape", 1);
  if (!asked) fail("it has no shape");
  if (c.flag("allowzero") || asked.shape()[0] == any) return reshape(x, asked);
  // A size that the model works out from other sizes is meant as it is. If it is 0 and `x` is not empty, the
  // run fails.
  const bool is_computed = asked.node().type() == "ConcatV2";
  Outputs dims = entries_of(asked);
  bool is_changed = false;
  for (int axis = 0; axis < std::ssize(dims) && (!x.shape().has_rank() || axis < x.shape().rank()); ++axis) {
    const std::optional<double> size = known_number(dims[axis]);
    if (size ? *size != 0 : is_computed || !x.shape().has_rank()) continue;
    dims[axis] = size ? size_at(x, axis) : select(equal(dims[axis], 0), size_at(x, axis), dims[axis]);
    is_changed = true;
  }
  return is_changed ? shaped(x, dims) : reshape(x, asked);
}

Results flatten_at(Call& c) {
  const Output x = c[0];
  const int64_t given = c.integer("axis", 1);
  const int axis = given == rank_of(x) ? rank_of(x) : axis_in(given, rank_of(x));
  const Output width = product_of(c.graph, dims_of(x, axis));
  // With -1, a model that was exported for one batch size takes others too.
  return shaped(
      x, {known_number(width) > 0 ? whole(c.graph, -1) : product_of(c.graph, dims_of(x, 0, axis)), width});
}

/// The places from 0 up to `count` that are not among `axes`.
Output other_axes(const Output& axes, int64_t count) {
  const Graph graph = axes.graph();
  const int64_t listed = known_size(axes, 0);
  const Output is_other = spread(wholes(graph, Dims(checked_few("the number of axes", listed), 0)), axes,
                                 wholes(graph, Dims(count, 1)));
  return top_k(is_other, count - listed).indices;
}

Results squeeze_axes(Call& c) {
  const Output x = c[0], axes = c.list("axes", 1);
  if (!axes || axes.shape()[0] == 0) return squeeze(x);
  if (const std::optional<Dims> listed = known(axes)) return squeeze(x, *listed);
  return reshape(x, gather(sizes_of(x), other_axes(axes, rank_of(x))));
}

Results add_axes(Call& c) {
  Output x = c[0];
  const Output axes = c.list("axes", 1);
  if (!axes) fail("it has no axes");
  std::optional<Dims> listed = known(axes);
  const int64_t added = checked_few("the number of axes", known_size(axes, 0));
  if (!listed) {
    const int64_t rank = rank_of(x) + added;
    return reshape(x, spread(sizes_of(x), other_axes(axes, rank), wholes(c.graph, Dims(rank, 1))));
  }
  if (added > 1) {
    for (int64_t& axis : *listed)
      axis = axis >= 0 ? axis : axis_in(axis, rank_of(x) + static_cast<int>(added));
    std::ranges::sort(*listed);
  }
  for (const int64_t axis : *listed) x = op("ExpandDims", {x, whole(c.graph, axis)});
  return x;
}

/// The tensor and the shape broadcast against each other.
Results expand(Call& c) {
  const Output x = c[0], asked = as_list(c[1]);
  if (!x.shape().has_rank() || asked.shape()[0] == any)
    return broadcast_to(x, sizes_of(fill(c.graph, sizes_of(x), 0) + fill(c.graph, asked, 0)));
  Outputs own = dims_of(x), dims = entries_of(asked);
  const size_t rank = std::max(own.size(), dims.size());
  if (rank == 0) return x;
  for (Outputs* list : {&own, &dims}) list->insert(list->begin(), rank - list->size(), whole(c.graph, 1));
  for (size_t axis = 0; axis < rank; ++axis) {
    const std::optional<double> from = known_number(own[axis]), to = known_number(dims[axis]);
    if (to == 1 || (!to && from && *from != 1)) {
      dims[axis] = own[axis];
    } else if (!to && !from) {
      dims[axis] = select(equal(dims[axis], 1), own[axis], dims[axis]);
    }
  }
  return broadcast_to(x, stack(dims));
}

Results reorder_axes(Call& c) {
  if (c.has_attr("perm")) return transpose(c[0], c.attr<Dims>("perm"));
  const Dims axes = count_from(0, rank_of(c[0]));
  return transpose(c[0], Dims(axes.rbegin(), axes.rend()));
}

Results move_blocks(Call& c) {
  const Output x = c[0], block = whole(c.graph, c.count("blocksize", 0));
  const Outputs dims = dims_of(x, 0, 4);
  const Output &batch = dims[0], &channels = dims[1], &height = dims[2], &width = dims[3];
  if (c.type == "SpaceToDepth") {
    const Output rows = floor_divide(height, block), columns = floor_divide(width, block);
    return shaped(transpose(shaped(x, {batch, channels, rows, block, columns, block}), {0, 3, 5, 1, 2, 4}),
                  {batch, channels * block * block, rows, columns});
  }
  const Output depth = floor_divide(channels, block * block);
  const Output blocks =
      c.choice("mode", {"DCR", "CRD"}) == "DCR"
          ? transpose(shaped(x, {batch, block, block, depth, height, width}), {0, 3, 4, 1, 5, 2})
          : transpose(shaped(x, {batch, depth, block, block, height, width}), {0, 1, 4, 2, 5, 3});
  return shaped(blocks, {batch, depth, height * block, width * block});
}

/// PyTorch stores equal weights once, and copies them with Identity. Each copy is a weight of its own.
Results same_value(Call& c) {
  return c.value(0).constant ? Value{.constant = c.value(0).constant} : c.value(0);
}

}  // namespace

Family shape_lowerings() {
  return {
      {"Shape", shape_part},
      {"Size",
       [](Call& c) -> Results {
         return op("Size", {c[0]}, {{"out_type", DType::int64}});
       }},
      {"Reshape", give_shape},
      {"Flatten", flatten_at},
      {"Squeeze", squeeze_axes},
      {"Unsqueeze", add_axes},
      {"Expand", expand},
      {"Transpose", reorder_axes},
      {"DepthToSpace", move_blocks},
      {"SpaceToDepth", move_blocks},
      {"Identity", same_value},
      {"Tile", [](Call& c) -> Results { return tile(c[0], c[1]); }},
  };
}

}  // namespace gradweave::onnx
