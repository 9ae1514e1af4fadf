// Ops that cut a box out of a tensor, or put a tensor into a box of zeros.
#include "compute/strided_view.h"
#include "families/families.h"
#include "support/numbers.h"
#include "support/shape_rules.h"

namespace gradweave {
namespace {

using Context = const GradientContext&;

/// The view of a box of `size` at the origin of `whole`.
StridedView box_view(DType dtype, const Shape& whole, const Shape& size, int64_t offset = 0) {
  std::vector<StridedView::Axis> axes = StridedView::axes_of(whole);
  for (int axis = 0; axis < size.rank(); ++axis) axes[axis].size = size[axis];
  return {dtype, axes, offset};
}

void check_box(const Shape& shape, int axis, int64_t begin, int64_t size) {
  if (begin < 0 || size < -1 || (shape[axis] != any && (begin > shape[axis] || size > shape[axis] - begin))) {
    fail("cannot take {} elements from place {} of axis {} of {}", size, begin, axis, shape);
  }
}

/// In an input that is known, `unknown_entry` is a number like any other.
bool is_gap(const OpContext& context, size_t input, std::optional<int64_t> entry) {
  return entry == unknown_entry && !context.inputs[input].value;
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
  const TensorInfo& output = context.outputs[0];
  const Dims paddings = *context.integers(1);
  int64_t offset = 0;
  for (int axis = 0; axis < output.shape.rank(); ++axis)
    offset = offset * output.shape[axis] + paddings[2 * axis];
  return scattering_kernel(box_view(output.dtype, output.shape, context.shape(0), offset), output, 0);
}

Output pad_gradient(Context c) {
  const Output before = strided_slice(c.input(1), {{}, {.at = 0}});
  return slice(c.gradient(), before, cast(shape_of(c.input(0)), before.dtype()));
}

constexpr std::array mask_names{"begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask",
                                "shrink_axis_mask"};

/// A StridedSlice's inputs 1 to 3 and its masks, worked out for each axis of a tensor of known rank.
class StridedBox {
 public:
  StridedBox(const OpContext& context, const Shape& whole) : whole_(whole), context_(context) {
    const Dims begins = *context.partial_integers(1);
    const Dims ends = *context.partial_integers(2);
    const Dims strides = *context.partial_integers(3);
    const int entries = static_cast<int>(begins.size());
    if (entries > 62) fail("a slice has at most 62 entries, not {}", entries);
    int indexed_axes = 0;
    int ellipses = 0;
    for (int entry = 0; entry < entries; ++entry) {
      ellipses += has("ellipsis_mask", entry);
      indexed_axes += !has("ellipsis_mask", entry) && !has("new_axis_mask", entry);
    }
    if (ellipses > 1) fail("a slice can have only one ellipsis");
    if (indexed_axes > whole.rank()) fail("cannot slice {} axes of {}", indexed_axes, whole);

    for (int entry = 0; entry < entries; ++entry) {
      if (strides[entry] == 0) fail("a stride cannot be zero");
      if (has("ellipsis_mask", entry)) {
        keep_whole_axes(whole.rank() - indexed_axes);
      } else if (has("new_axis_mask", entry)) {
        dims_.push_back(1);
      } else if (has("shrink_axis_mask", entry)) {
        take_one(begins[entry]);
      } else {
        take_range(has("begin_mask", entry) ? std::nullopt : std::optional(begins[entry]),
                   has("end_mask", entry) ? std::nullopt : std::optional(ends[entry]), strides[entry]);
      }
    }
    keep_whole_axes(whole.rank() - static_cast<int>(ranges_.size()));
  }

  static bool can_be_worked_out(const OpContext& context, const Shape& whole) {
    for (size_t input = 1; input <= 3; ++input) {
      merged(context.shape(1), with_rank(context.shape(input), 1, "begin, end and strides"),
             "begin, end and strides");
      if (!context.partial_integers(input)) return false;
    }
    return whole.has_rank();
  }

  Shape shape() const { return Shape(dims_); }

  StridedView view(DType dtype) const {
    std::vector<StridedView::Axis> axes = StridedView::axes_of(whole_);
    int64_t offset = 0;
    for (size_t axis = 0; axis < axes.size(); ++axis) {
      const Range& range = ranges_[axis];
      offset += range.begin * axes[axis].stride;
      axes[axis] = {range.count, range.count > 1 ? range.stride * axes[axis].stride : 0};
    }
    return {dtype, axes, offset};
  }

 private:
  struct Range {
    int64_t begin;
    int64_t count;
    int64_t stride;
  };

  bool has(std::string_view mask, int entry) const {
    return (context_.attrs.get<int64_t>(mask, 0) >> entry & 1) != 0;
  }
  int64_t next_size() const { return whole_[static_cast<int64_t>(ranges_.size())]; }

  void keep_whole_axes(int count) {
    for (int axis = 0; axis < count; ++axis) take_range({}, {}, 1);
  }

  void take_one(int64_t index) {
    const int64_t size = next_size();
    if (size != any && !is_gap(context_, 1, index) && (index < -size || index >= size)) {
      fail("index {} is out of range for axis {} of {}", index, ranges_.size(), whole_);
    }
    ranges_.push_back({index < 0 ? index + size : index, 1, 1});
  }

  void take_range(std::optional<int64_t> begin, std::optional<int64_t> end, int64_t stride) {
    const int64_t size = next_size();
    Range range{0, any, stride};
    if (size != any && !is_gap(context_, 1, begin) && !is_gap(context_, 2, end) &&
        !is_gap(context_, 3, stride)) {
      const int64_t lowest = stride > 0 ? 0 : -1;
      const auto place = [&](std::optional<int64_t> index, bool is_low_end) {
        if (!index) return is_low_end ? lowest : lowest + size;
        return std::clamp(*index < 0 ? *index + size : *index, lowest, lowest + size);
      };
      range.begin = place(begin, stride > 0);
      const int64_t distance = place(end, stride < 0) - range.begin;
      range.count = distance == 0 || (distance < 0) != (stride < 0)
                        ? 0
                        : (distance - (stride > 0 ? 1 : -1)) / stride + 1;
    }
    ranges_.push_back(range);
    dims_.push_back(range.count);
  }

  Shape whole_;
  const OpContext& context_;
  std::vector<Range> ranges_;
  Dims dims_;
};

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
             const TensorInfo& output = context.outputs[0];
             return scattering_kernel(StridedBox(context, output.shape).view(output.dtype), output, 4);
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
