// Ops that reorder or repeat all of a tensor's elements.
#include "compute/strided_view.h"
#include "families/families.h"
#include "support/shape_rules.h"

namespace gradweave {
namespace {

using ViewAxes = std::vector<StridedView::Axis>;

Dims permutation(Dims order) {
  std::vector<bool> seen(order.size());
  for (int64_t& axis : order) {
    axis = resolve_axis(axis, static_cast<int>(order.size()));
    if (seen[axis]) fail("axis {} appears twice in the order", axis);
    seen[axis] = true;
  }
  return order;
}

Infos infer_transpose(const OpContext& context) {
  const int64_t rank = with_rank(context.shape(1), 1, "the order")[0];
  if (differ(rank, context.shape(0).rank()))
    fail("the order has {} axes, unlike {}; list each axis once", rank, context.shape(0));
  const std::optional<Dims> order = context.integers(1);
  if (!order) return {{context.dtype(0), rank == any ? Shape::unknown() : Shape::of_rank(rank)}};
  Dims dims = permutation(*order);
  for (int64_t& dim : dims) dim = context.shape(0)[dim];
  return {{context.dtype(0), Shape(dims)}};
}

Kernel prepare_transpose(const OpContext& context) {
  const ViewAxes source = StridedView::axes_of(context.shape(0));
  ViewAxes axes;
  for (const int64_t axis : permutation(*context.integers(1))) axes.push_back(source[axis]);
  return gathering_kernel({context.dtype(0), axes});
}

Infos infer_inverse_permutation(const OpContext& context) {
  const Shape shape = with_rank(context.shape(0), 1, "the order");
  if (!context.integers(0)) return {{context.dtype(0), shape}};
  const Dims order = permutation(*context.integers(0));
  Dims inverse(order.size());
  for (size_t place = 0; place < order.size(); ++place) inverse[order[place]] = static_cast<int64_t>(place);
  return {known_integer_info(context.dtype(0), shape, inverse)};
}

Output transpose_gradient(Context c) {
  const Output order = c.input(1);
  return transpose(c.gradient(),
                   make("InvertPermutation", {floor_mod(order, cast(element_count(order), order.dtype()))}));
}

Infos infer_broadcast_to(const OpContext& context) {
  const Shape& from = context.shape(0);
  const Shape to = context.spelled_shape(1);
  if (!from.has_rank() || !to.has_rank()) return {{context.dtype(0), to}};
  const Shape both = broadcast(from, to);
  if (!both.is_compatible_with(to)) fail("cannot broadcast {} to {}", from, to);
  return {{context.dtype(0), merged(both, to, "the result")}};
}

Infos infer_tile(const OpContext& context) {
  const Shape multiples = context.spelled_shape(1);
  if (differ(multiples.rank(), context.shape(0).rank())) {
    fail("the multiples {} do not have the rank of {}", multiples, context.shape(0));
  }
  if (!multiples.has_rank()) return {{context.dtype(0)}};
  Dims dims = multiples.dims();
  for (int axis = 0; axis < multiples.rank(); ++axis) {
    const int64_t size = context.shape(0)[axis];
    dims[axis] = dims[axis] == any || size == any ? any : checked_product(dims[axis], size);
  }
  return {{context.dtype(0), Shape(dims)}};
}

Kernel prepare_tile(const OpContext& context) {
  const Dims multiples = *context.integers(1);
  ViewAxes axes;
  for (const StridedView::Axis& axis : StridedView::axes_of(context.shape(0))) {
    axes.push_back({multiples[axes.size() / 2], 0});
    axes.push_back(axis);
  }
  return gathering_kernel({context.dtype(0), axes});
}

/// Splits each axis into (copy, element), and sums over the copies.
Output tile_gradient(Context c) {
  const Output shape = shape_of(c.input(0));
  const Output pairs = reshape(stack({cast(c.input(1), DType::int32), shape}, 1), {-1});
  const Output copies = range(shape.graph(), 0, element_count(pairs), 2);
  return reshape(make("Sum", {reshape(c.gradient(), pairs), copies}), shape);
}

Infos infer_reverse(const OpContext& context) {
  with_rank(context.shape(1), 1, "the axes");
  if (const std::optional<Dims> axes = context.integers(1); axes && context.shape(0).has_rank()) {
    std::vector<bool> seen(context.shape(0).rank());
    for (const int64_t given : *axes) {
      const int axis = resolve_axis(given, context.shape(0).rank());
      if (seen[axis]) fail("axis {} appears twice", axis);
      seen[axis] = true;
    }
  }
  return infer_like_input(context);
}

Kernel prepare_reverse(const OpContext& context) {
  ViewAxes axes = StridedView::axes_of(context.shape(0));
  const Dims reversed = *context.integers(1);
  int64_t offset = 0;
  for (const int64_t given : reversed) {
    StridedView::Axis& axis = axes[resolve_axis(given, context.shape(0).rank())];
    offset += (axis.size - 1) * axis.stride;
    axis.stride = -axis.stride;
  }
  return gathering_kernel({context.dtype(0), axes, offset});
}

}  // namespace

Family rearranging_ops() {
  static constexpr OpDef ops[] = {
      {.type = "Transpose",
       .inputs = "T, const Tperm:index",
       .infer = infer_transpose,
       .prepare = prepare_transpose,
       .gradient = transpose_gradient,
       .kind = OpKind::rearranges},
      {.type = "InvertPermutation",
       .inputs = "const T:index",
       .infer = infer_inverse_permutation,
       .gradient = not_differentiable},
      {.type = "BroadcastTo",
       .inputs = "T, const Tidx:index",
       .infer = infer_broadcast_to,
       .prepare =
           [](const OpContext& context) {
             return gathering_kernel(
                 StridedView::broadcast(context.dtype(0), context.shape(0), context.outputs[0].shape));
           },
       .gradient = [](Context c) { return unbroadcast(c.gradient(), c.input(0)); },
       .kind = OpKind::rearranges},
      {.type = "Tile",
       .inputs = "T, const Tmultiples:index",
       .infer = infer_tile,
       .prepare = prepare_tile,
       .gradient = tile_gradient,
       .kind = OpKind::rearranges},
      {.type = "ReverseV2",
       .inputs = "T, const Tidx:index",
       .infer = infer_reverse,
       .prepare = prepare_reverse,
       .gradient =
           [](Context c) {
             return make("ReverseV2", {c.gradient(), c.input(1)});
           },
       .kind = OpKind::rearranges},
  };
  return ops;
}

Output transpose(const Output& x, const Integers& order, std::string_view name) {
  Output axes = order.in(x.graph());
  // TensorFlow's kernel takes no negative axes.
  const Tensor known = axes.known_value();
  const Dims given = known ? known.to_vector<int64_t>() : Dims();
  if (!given.empty() && std::ranges::min(given) < 0) axes = integers(x.graph(), permutation(given));
  return make("Transpose", {x, axes}, {}, name);
}

Output broadcast_to(const Output& x, const Integers& shape, std::string_view name) {
  return make("BroadcastTo", {x, shape.in(x.graph())}, {}, name);
}

Output tile(const Output& x, const Integers& multiples, std::string_view name) {
  return make("Tile", {x, multiples.in(x.graph())}, {}, name);
}

Output reverse(const Output& x, const Axes& axes, std::string_view name) {
  const Graph graph = x.graph();
  return make("ReverseV2",
              {x, axes.list() ? integers(graph, *axes.list()) : range(graph, 0, make("Rank", {x}))}, {},
              name);
}

}  // namespace gradweave
