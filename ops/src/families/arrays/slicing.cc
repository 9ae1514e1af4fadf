// Ops that cut a box out of a tensor, or put a tensor into a box of zeros.
#include "compute/box.h"
#include "families/families.h"
#include "support/numbers.h"
#include "support/shape_rules.h"

namespace gradweave {
namespace {

void check_box(const Shape& shape, int axis, int64_t begin, int64_t size) {
  if (begin < 0 || size < -1 || (shape[axis] != any && (begin > shape[axis] || size > shape[axis] - begin))) {
    fail(
        "cannot take {} elements from place {} of axis {} of {}; stay within the axis, or give -1 for all "
        "that is left",
        size, begin, axis, shape);
  }
}

Infos infer_slice(const OpContext& context) {
  const Shape& shape = context.shape(0);
  const Shape vector = merged(with_rank(context.shape(1), 1, "begin"), with_rank(context.shape(2), 1, "size"),
                              "begin and size");
  if (differ(vector[0], shape.rank())) fail("begin and size have {} entries, unlike {}", vector[0], shape);
  std::optional<Dims> dims = context.partial_integers(2);
  if (!dims) return {{context.dtype(0), shape.has_rank() ? Shape::of_rank(shape.rank()) : Shape::unknown()}};
  const Dims begins = context.partial_integers(1).value_or(Dims(dims->size(), unknown_entry));
  for (int axis = 0; axis < std::ssize(*dims); ++axis) {
    int64_t& size = (*dims)[axis];
    const bool knows_begin = !is_gap(context, 1, begins[axis]);
    check_box(shape, axis, knows_begin ? begins[axis] : 0, is_gap(context, 2, size) ? 0 : size);
    if (size == -1 && knows_begin && shape[axis] != any) size = shape[axis] - begins[axis];
    if (size == unknown_entry) size = any;
  }
  return {{context.dtype(0), Shape(*dims)}};
}

/// The box's place may be computed by the run, as for a random crop.
Kernel prepare_slice(const OpContext& context) {
  const Shape& size = context.outputs[0].shape;
  return {[view = box_view(context.dtype(0), context.shape(0), size), whole = context.shape(0), size,
           bytes = element_size(context.dtype(0)), index = context.dtype(1)](const Buffers& data) {
    const Indices begins(index, data.inputs[1]);
    int64_t offset = 0;
    for (int axis = 0; axis < whole.rank(); ++axis) {
      check_box(whole, axis, begins[axis], size[axis]);
      offset = offset * whole[axis] + begins[axis];
    }
    if (view.size() > 0) view.gather(data.in<std::byte>(0) + offset * bytes, data.outputs[0]);
  }};
}

Output slice_gradient(Context c) {
  const Output before = c.input(1);
  const Output shape = shape_of(c.input(0));
  const Output after = cast(shape - shape_of(c.output()), before.dtype()) - before;
  return reshape(make("Pad", {c.gradient(), stack({before, after}, 1)}), shape);
}

Infos infer_pad(const OpContext& context) {
  const Shape& shape = context.shape(0);
  const Shape table = with_rank(context.shape(1), 2, "the paddings");
  if (differ(table[0], shape.rank()) || differ(table[1], 2)) {
    fail("the paddings {} are not one pair for each axis of {}", table, shape);
  }
  const std::optional<Dims> paddings = context.integers(1);
  if (!paddings) return {{context.dtype(0), table[0] == any ? Shape::unknown() : Shape::of_rank(table[0])}};
  Dims dims(table[0]);
  for (int axis = 0; axis < table[0]; ++axis) {
    const int64_t before = (*paddings)[2 * axis];
    const int64_t after = (*paddings)[2 * axis + 1];
    if (before < 0 || after < 0) fail("paddings cannot be negative: {}", list_text(*paddings));
    dims[axis] = shape[axis] == any ? any : checked_sum(shape[axis], checked_sum(before, after));
  }
  return {{context.dtype(0), Shape(dims)}};
}

Kernel prepare_pad(const OpContext& context) {
  return scattering_kernel(placed_view(context), context.outputs[0], 0);
}

Output pad_gradient(Context c) {
  const Output before = strided_slice(c.input(1), {{}, {.at = 0}});
  return slice(c.gradient(), before, cast(shape_of(c.input(0)), before.dtype()));
}

constexpr std::array mask_names{"begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask",
                                "shrink_axis_mask"};

Infos infer_strided_slice(const OpContext& context) {
  if (!StridedBox::can_be_worked_out(context, context.shape(0))) return {{context.dtype(0)}};
  return {{context.dtype(0), StridedBox(context, context.shape(0)).shape()}};
}

Infos infer_strided_slice_gradient(const OpContext& context) {
  const Shape whole = context.spelled_shape(0);
  if (StridedBox::can_be_worked_out(context, whole)) {
    merged(StridedBox(context, whole).shape(), context.shape(4), "the slice and its gradient");
  }
  return {{context.dtype(4), whole}};
}

Attrs masks_of(const Node& node) {
  Attrs masks;
  for (const char* mask : mask_names) masks.set(mask, node.attrs().get<int64_t>(mask, 0));
  return masks;
}

}  // namespace

Family slicing_ops() {
  static constexpr OpDef ops[] = {
      {.type = "Slice",
       .inputs = "T, Index:index, const Index",
       .infer = infer_slice,
       .prepare = prepare_slice,
       .gradient = slice_gradient,
       .kind = OpKind::rearranges,
       .can_fail = true},
      {.type = "Pad",
       .inputs = "T, const Tpaddings:index",
       .infer = infer_pad,
       .prepare = prepare_pad,
       .gradient = pad_gradient,
       .kind = OpKind::rearranges},
      {.type = "StridedSlice",
       .inputs = "T, const Index:index, const Index, const Index",
       .infer = infer_strided_slice,
       .prepare =
           [](const OpContext& context) {
             return gathering_kernel(StridedBox(context, context.shape(0)).view(context.dtype(0)));
           },
       .gradient =
           [](Context c) {
             const Output shape = make("Shape", {c.input(0)}, {{"out_type", c.input(1).dtype()}});
             return make("StridedSliceGrad", {shape, c.input(1), c.input(2), c.input(3), c.gradient()},
                         masks_of(c.node));
           },
       .kind = OpKind::rearranges},
      {.type = "StridedSliceGrad",
       .inputs = "const Index:index, const Index, const Index, const Index, T",
       .infer = infer_strided_slice_gradient,
       .prepare =
           [](const OpContext& context) {
             return scattering_kernel(placed_view(context), context.outputs[0], 4);
           },
       .gradient =
           [](Context c) {
             return make("StridedSlice", {c.gradient(), c.input(1), c.input(2), c.input(3)},
                         masks_of(c.node));
           }},
  };
  return ops;
}

Output slice(const Output& x, const Integers& begin, const Integers& size, std::string_view name) {
  const Output place = begin.in(x.graph());
  Output lengths = cast(size.in(x.graph()), place.dtype());
  // An open end makes the place decide the shape, which the planner learns only from the sizes.
  if (const Tensor known = lengths.known_value();
      known && !place.known_value() && std::ranges::count(known.to_vector<int64_t>(), -1) > 0) {
    lengths = select(equal(lengths, -1), cast(shape_of(x), place.dtype()) - place, lengths);
  }
  return make("Slice", {x, place, lengths}, {}, name);
}

Output strided_slice(const Output& x, const std::vector<SliceAxis>& axes, std::string_view name) {
  if (axes.size() > 31) fail("strided_slice: at most 31 axes can be sliced, not {}", axes.size());
  Dims begins;
  Dims ends;
  Dims strides;
  int64_t open_begins = 0;
  int64_t open_ends = 0;
  int64_t dropped = 0;
  // Bounds beyond any axis mean the same as the end of it.
  const auto bounded = [](int64_t index) {
    return std::clamp<int64_t>(index, unknown_entry + 1, -unknown_entry - 2);
  };
  for (const SliceAxis& axis : axes) {
    if (axis.at && (axis.begin || axis.end || axis.stride != 1)) {
      fail("strided_slice: axis {} has both one place and a range", begins.size());
    }
    const int64_t bit = int64_t{1} << begins.size();
    dropped |= axis.at ? bit : 0;
    open_begins |= axis.at || axis.begin ? 0 : bit;
    open_ends |= axis.at || axis.end ? 0 : bit;
    begins.push_back(bounded(axis.at.value_or(axis.begin.value_or(0))));
    ends.push_back(axis.at ? begins.back() + 1 : bounded(axis.end.value_or(0)));
    strides.push_back(bounded(axis.stride));
  }
  const Graph graph = x.graph();
  return make("StridedSlice", {x, integers(graph, begins), integers(graph, ends), integers(graph, strides)},
              {{"begin_mask", open_begins}, {"end_mask", open_ends}, {"shrink_axis_mask", dropped}}, name);
}

Output pad(const Output& x, const std::vector<PadAxis>& axes, std::string_view name) {
  Dims paddings;
  for (const PadAxis& axis : axes) paddings.insert(paddings.end(), {axis.before, axis.after});
  return make("Pad", {x, constant(x.graph(), Tensor::of({axes.size(), 2}, paddings))}, {}, name);
}

}  // namespace gradweave
