// Where a slice lies in its tensor.
#pragma once

#include "compute/strided_view.h"
#include "support/shape_rules.h"

namespace gradweave {

/// The view of a box of `size` at the origin of `whole`.
inline StridedView box_view(DType dtype, const Shape& whole, const Shape& size, int64_t offset = 0) {
  std::vector<StridedView::Axis> axes = StridedView::axes_of(whole);
  for (int axis = 0; axis < size.rank(); ++axis) axes[axis].size = size[axis];
  return {dtype, axes, offset};
}

/// In an input that is known, `unknown_entry` is a number like any other.
inline bool is_gap(const OpContext& context, size_t input, std::optional<int64_t> entry) {
  return entry == unknown_entry && !context.inputs[input].value;
}

/// A StridedSlice's inputs 1 to 3 and its masks, worked out for each axis of a tensor of known rank.
class StridedBox {
 public:
  StridedBox(const OpContext& context, const Shape& whole) : whole_(whole), context_(context) {
    const Dims begins = *context.partial_integers(1);
    const Dims ends = *context.partial_integers(2);
    const Dims strides = *context.partial_integers(3);
    const int entries = static_cast<int>(begins.size());
    if (entries > 62) fail("a slice has at most 62 entries, not {}", entries);
    const auto mask = [&](std::string_view name) { return context.attrs.get<int64_t>(name, 0); };
    const int64_t begin_mask = mask("begin_mask"), end_mask = mask("end_mask"),
                  ellipsis_mask = mask("ellipsis_mask"), new_axis_mask = mask("new_axis_mask"),
                  shrink_axis_mask = mask("shrink_axis_mask");
    int indexed_axes = 0;
    int ellipses = 0;
    for (int entry = 0; entry < entries; ++entry) {
      ellipses += has(ellipsis_mask, entry);
      indexed_axes += !has(ellipsis_mask, entry) && !has(new_axis_mask, entry);
    }
    if (ellipses > 1) fail("a slice can have only one ellipsis");
    if (indexed_axes > whole.rank()) fail("cannot slice {} axes of {}", indexed_axes, whole);

    for (int entry = 0; entry < entries; ++entry) {
      if (strides[entry] == 0) fail("a stride cannot be zero");
      if (has(ellipsis_mask, entry)) {
        keep_whole_axes(whole.rank() - indexed_axes);
      } else if (has(new_axis_mask, entry)) {
        dims_.push_back(1);
      } else if (has(shrink_axis_mask, entry)) {
        take_one(begins[entry]);
      } else {
        take_range(has(begin_mask, entry) ? std::nullopt : std::optional(begins[entry]),
                   has(end_mask, entry) ? std::nullopt : std::optional(ends[entry]), strides[entry]);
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

  static bool has(int64_t mask, int entry) { return (mask >> entry & 1) != 0; }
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

/// For a Pad or a StridedSliceGrad: where in the output its data goes.
inline StridedView placed_view(const OpContext& context) {
  const TensorInfo& output = context.outputs[0];
  if (context.type != "Pad") return StridedBox(context, output.shape).view(output.dtype);
  const Dims paddings = *context.integers(1);
  int64_t offset = 0;
  for (int axis = 0; axis < output.shape.rank(); ++axis)
    offset = offset * output.shape[axis] + paddings[2 * axis];
  return box_view(output.dtype, output.shape, context.shape(0), offset);
}

}  // namespace gradweave
