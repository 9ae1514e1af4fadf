// Ops that read a shape or give their input another. None of them has a kernel.
#include "families/axes.h"
#include "families/families.h"

namespace gradweave {
namespace {

TensorInfo shape_info(const Shape& shape, DType dtype) {
  if (!shape.has_rank()) return {dtype, {any}};
  Dims entries = shape.dims();
  std::ranges::replace(entries, any, unknown_entry);
  TensorInfo info = known_integer_info(dtype, {shape.rank()}, entries);
  if (!shape.is_known()) std::swap(info.value, info.partial_value);
  return info;
}

Infos infer_shapes(const OpContext& context) {
  Infos outputs;
  for (const TensorInfo& input : context.inputs) {
    outputs.push_back(shape_info(input.shape, index_dtype(context, "out_type", DType::int32)));
  }
  return outputs;
}

Infos count_info(DType dtype, int64_t count) {
  return {count == any ? TensorInfo{dtype, {}} : known_integer_info(dtype, {}, {count})};
}

/// Input 0, and what is known of its value, under another shape.
Infos viewed_as(const OpContext& context, const Shape& shape) {
  TensorInfo view{context.dtype(0), shape};
  if (shape.is_known() && context.inputs[0].value) view.value = context.inputs[0].value.reshape(shape);
  if (shape.is_known() && context.inputs[0].partial_value) {
    view.partial_value = context.inputs[0].partial_value.reshape(shape);
  }
  return {view};
}

Infos infer_reshape(const OpContext& context) {
  if (context.shape(1).rank() > 1) fail("the new shape must be a vector, not of shape {}", context.shape(1));
  const std::optional<Dims> asked = context.partial_integers(1);
  if (!asked) return {{context.dtype(0)}};
  const bool is_complete = context.integers(1).has_value();
  Dims dims = *asked;
  if (std::ranges::count(dims, -1) > 1) fail("only one dimension can be -1, not as in {}", list_text(dims));
  if (!is_complete) std::ranges::replace(dims, unknown_entry, any);
  const Shape wanted(dims);

  const int64_t count = context.shape(0).size();
  if (count == any || std::ranges::count(dims, any) > 1) return viewed_as(context, wanted);
  int64_t product = 1;
  for (const int64_t dim : dims) product *= dim == any ? 1 : dim;
  const auto gap = std::ranges::find(dims, any);
  if (gap != dims.end() && product == 0 && !is_complete) return viewed_as(context, wanted);
  if (gap != dims.end() && product == 0 && count == 0) {
    // TensorFlow works the gap out from the dimensions that are not zero.
    const auto without_zeros = [](const Dims& all) {
      int64_t rest = 1;
      for (const int64_t dim : all) rest *= std::max<int64_t>(dim, 1);
      return rest;
    };
    *gap = without_zeros(context.shape(0).dims()) / without_zeros(dims);
  } else if (gap == dims.end() ? product != count : product == 0 || count % product != 0) {
    fail(
        "cannot give the {} elements of {} the shape {}; the sizes must multiply to that number, and -1 "
        "stands for the rest",
        count, context.shape(0), wanted);
  } else if (gap != dims.end()) {
    *gap = count / product;
  }
  return viewed_as(context, Shape(dims));
}

Infos infer_expand_dims(const OpContext& context) {
  const std::optional<int64_t> axis = scalar_integer(context, 1, "the axis");
  const Shape& shape = context.shape(0);
  if (!shape.has_rank()) return {{context.dtype(0)}};
  if (!axis) return {{context.dtype(0), Shape::of_rank(shape.rank() + 1)}};
  return viewed_as(context, with_new_axis(shape, resolve_axis(*axis, shape.rank() + 1), 1));
}

Infos infer_squeeze(const OpContext& context) {
  const Shape& shape = context.shape(0);
  Dims axes = context.attrs.get("squeeze_dims", Dims());
  if (!shape.has_rank() || (axes.empty() && !shape.is_known())) return {{context.dtype(0)}};
  for (int64_t& axis : axes) {
    axis = resolve_axis(axis, shape.rank());
    if (differ(shape[axis], 1)) fail("axis {} of {} does not have size 1; choose one that has", axis, shape);
  }
  Dims dims;
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (axes.empty() ? shape[axis] != 1 : std::ranges::count(axes, axis) == 0) dims.push_back(shape[axis]);
  }
  return viewed_as(context, Shape(dims));
}

/// The entries of one list that another lacks, and their places. TensorFlow finds the other axes with it.
Infos infer_list_difference(const OpContext& context) {
  const DType place_type = index_dtype(context, "out_idx", DType::int32);
  with_rank(context.shape(0), 1, "the list");
  with_rank(context.shape(1), 1, "the list");
  const std::optional<Dims> all = context.integers(0);
  std::optional<Dims> unwanted = context.integers(1);
  if (!all || !unwanted) return {{context.dtype(0), {any}}, {place_type, {any}}};
  std::ranges::sort(*unwanted);
  Dims kept;
  Dims places;
  for (int64_t place = 0; place < std::ssize(*all); ++place) {
    if (std::ranges::binary_search(*unwanted, (*all)[place])) continue;
    kept.push_back((*all)[place]);
    places.push_back(place);
  }
  return {known_integer_info(context.dtype(0), {kept.size()}, kept),
          known_integer_info(place_type, {kept.size()}, places)};
}

Output reshape_back(Context c) { return reshape(c.gradient(), shape_of(c.input(0))); }

}  // namespace

Family shape_ops() {
  static constexpr OpDef ops[] = {
      {.type = "Shape", .inputs = "shape T", .infer = infer_shapes, .gradient = not_differentiable},
      {.type = "ShapeN", .inputs = "shape T...", .infer = infer_shapes, .gradient = not_differentiable},
      {.type = "Size",
       .inputs = "shape T",
       .infer =
           [](const OpContext& context) {
             return count_info(index_dtype(context, "out_type", DType::int32), context.shape(0).size());
           },
       .gradient = not_differentiable},
      {.type = "Rank",
       .inputs = "shape T",
       .infer = [](const OpContext& context) { return count_info(DType::int32, context.shape(0).rank()); },
       .gradient = not_differentiable},
      {.type = "ListDiff",
       .inputs = "const T:index, const T",
       .infer = infer_list_difference,
       .gradient = not_differentiable},
      {.type = "Reshape",
       .inputs = "T, const Tshape:index",
       .infer = infer_reshape,
       .gradient = reshape_back,
       .kind = OpKind::view},
      {.type = "ExpandDims",
       .inputs = "T, const Tdim:index",
       .infer = infer_expand_dims,
       .gradient = reshape_back,
       .kind = OpKind::view},
      {.type = "EnsureShape",
       .inputs = "T",
       .infer =
           [](const OpContext& context) {
             return viewed_as(context, merged(context.shape(0), context.attrs.get<Shape>("shape"),
                                              "the tensor and what was declared"));
           },
       .gradient = pass_gradient,
       .kind = OpKind::view},
      {.type = "Squeeze",
       .inputs = "T",
       .infer = infer_squeeze,
       .gradient = reshape_back,
       .kind = OpKind::view},
  };
  return ops;
}

Output shape_of(const Output& x, std::string_view name) { return make("Shape", {x}, {}, name); }
Output element_count(const Output& x, std::string_view name) { return make("Size", {x}, {}, name); }

Output dim(const Output& x, int axis, std::string_view name) {
  if (const int64_t size = x.shape()[axis]; size != any) {
    return constant(x.graph(), Operand(size).number_as(DType::int32), name);
  }
  return compose(x.graph(), name, "dim", [&] { return strided_slice(shape_of(x), {{.at = axis}}); });
}

Output reshape(const Output& x, const Integers& shape, std::string_view name) {
  return make("Reshape", {x, shape.in(x.graph())}, {}, name);
}

Output expand_dims(const Output& x, int axis, std::string_view name) {
  return make("ExpandDims", {x, integer(x.graph(), axis)}, {}, name);
}

Output squeeze(const Output& x, const Axes& axes, std::string_view name) {
  if (axes.list() && axes.list()->empty()) return identity(x, name);
  return make("Squeeze", {x}, {{"squeeze_dims", axes.list().value_or(Dims())}}, name);
}

}  // namespace gradweave
