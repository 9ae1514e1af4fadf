// Ops that cut, join and pad.
#include "graph/onnx/lowerings/families.h"

namespace gradweave::onnx {
namespace {

constexpr int64_t far_end = std::numeric_limits<int64_t>::max();

/// A start before the first element stands for that one. TensorFlow's shape inference takes none that lies
/// further.
Output within_axes(const Output& starts, const Output& x) {
  std::optional<Dims> places = known(starts);
  if (!places || std::ssize(*places) > x.shape().rank()) return starts;
  for (int axis = 0; int64_t & place : *places) {
    if (const int64_t size = x.shape()[axis++]; size != any) place = std::max(place, -size);
  }
  return wholes(x.graph(), *places);
}

Results slice_axes(Call& c) {
  const Output x = c[0], starts = c.list("starts", 1), ends = c.list("ends", 2), axes = c.list("axes", 3);
  if (!starts || !ends) fail("it lacks starts or ends");
  std::optional<Dims> listed =
      axes ? known(axes) : count_from(0, checked_count("the starts", known_size(starts, 0), 0));
  // Known axes leave the others out of it, so that their sizes stay known and the rank need not be.
  const bool counts_up = listed && !listed->empty() && std::ranges::min(*listed) >= 0;
  const int64_t length = counts_up ? std::min<int64_t>(std::ranges::max(*listed), 1000) + 1 : rank_of(x);
  if (length > 30) fail("gradweave slices at most 30 axes");
  int64_t untouched = listed ? (int64_t{1} << length) - 1 : 0;
  for (const int64_t axis : listed.value_or(Dims()))
    untouched &= ~(int64_t{1} << axis_in(axis, static_cast<int>(length)));
  const auto for_all_axes = [&](const Output& values, int64_t fallback) {
    const Output defaults = wholes(c.graph, Dims(length, fallback));
    return values ? spread(values, axes, defaults) : defaults;
  };
  return op("StridedSlice",
            {x, within_axes(for_all_axes(starts, 0), x), for_all_axes(ends, far_end),
             for_all_axes(c.list("", 4), 1)},
            {{"begin_mask", untouched}, {"end_mask", untouched}});
}

Results split_up(Call& c) {
  const Output x = c[0];
  const int axis = c.axis(0);
  const int64_t count = c.count("num_outputs", std::ssize(c.wanted));
  if (count != std::ssize(c.wanted)) fail("it has {} outputs, not {}", c.wanted.size(), count);
  Output sizes = c.list("split", 1);
  if (!sizes) {
    // The last part may be smaller.
    const Output size = size_at(x, axis), part = floor_divide(size + (count - 1), count);
    sizes = stack(Outputs(count - 1, part) + Outputs{size - part * (count - 1)});
  }
  return node_of("SplitV", {x, sizes, Operand(axis).in(c.graph, DType::int32)}, {{"num_split", count}})
      .outputs();
}

Results join(Call& c) {
  const int axis = c.axis(1);
  return c.inputs.size() == 1 ? c[0] : concat(c.all(), axis);
}

Results pad_axes(Call& c) {
  const Output x = c[0];
  const std::string mode = c.choice("mode", {"constant", "reflect", "edge", "wrap"});
  const Output pads = c.list("pads", 1), axes = c.list("", 3), none = wholes(c.graph, Dims(rank_of(x), 0));
  const Output value = c.has_attr("value") ? Operand(c.attr<double>("value")).like(x) : c.if_given(2);
  if (!pads) fail("it has no pads");
  if (rank_of(x) == 0) return x;
  const Output halves = reshape(pads, {2, axes ? known_size(axes, 0) : rank_of(x)});
  const Outputs before = entries_of(spread(gather(halves, whole(c.graph, 0)), axes, none));
  const Outputs after = entries_of(spread(gather(halves, whole(c.graph, 1)), axes, none));
  if (mode == "constant")
    return padded(x, before, after, value && value.shape().size() != 0 ? value : Output());
  return padded_from_within(x, before, after, mode);
}

Results crop_or_pad_centre(Call& c) {
  const Output sizes = sizes_of(c[0]), more = spread(as_list(c[1]), c.list("axes", 2), sizes) - sizes;
  const Output before = op("Div", {more, whole(c.graph, 2)});
  return padded(c[0], entries_of(before), entries_of(more - before));
}

Results triangle(Call& c) {
  const Output x = c[0], above = count_to(size_at(x, -1)) - count_to(size_at(x, -2), 1);
  const Output k = c.has(1) ? as_scalar(c[1]) : whole(c.graph, 0);
  return select(c.flag("upper", true) ? greater_equal(above, k) : less_equal(above, k), x, 0);
}

Results reverse_sequences(Call& c) {
  return reversed_sequences(c[0], c[1], c.integer("batch_axis", 1), c.integer("time_axis", 0));
}

}  // namespace

Family slicing_lowerings() {
  return {
      {"Slice", slice_axes},
      {"Split", split_up},
      {"Concat", join},
      {"Pad", pad_axes},
      {"CenterCropPad", crop_or_pad_centre},
      {"Trilu", triangle},
      {"ReverseSequence", reverse_sequences},
  };
}

}  // namespace gradweave::onnx
