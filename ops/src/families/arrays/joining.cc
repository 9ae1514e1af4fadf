// Ops that join tensors along an axis, or take one apart.
#include <cstring>

#include "compute/strided_view.h"
#include "families/axes.h"
#include "families/families.h"

namespace gradweave {
namespace {

constexpr int64_t most_parts = 1 << 20;

/// A call would take longer than the channels of one quantised pixel do.
void copy_run(std::byte* to, const std::byte* from, int64_t bytes) {
  constexpr int64_t piece = 16;
  if (bytes != piece && bytes != 2 * piece) return static_cast<void>(std::memcpy(to, from, bytes));
  std::memcpy(to, from, piece);
  std::memcpy(to + bytes - piece, from + bytes - piece, piece);
}

/// Copies between one tensor, input `whole_input` or else output 0, and its parts along `axis`.
Kernel parts_kernel(const TensorInfo& whole, int axis, std::span<const TensorInfo> parts,
                    std::optional<size_t> whole_input) {
  const int64_t rows = whole.shape.size() == 0 ? 0 : count_between(whole.shape, 0, axis);
  // In bytes: where each part begins in a row of the whole, and where the last one ends.
  Dims starts{0};
  for (const TensorInfo& part : parts)
    starts.push_back(starts.back() +
                     part.shape.size() / std::max<int64_t>(rows, 1) * element_size(whole.dtype));
  return {[=](const Buffers& data) {
    // By bytes, since a stack along the first axis has only one row.
    parallel_ranges(rows * starts.back(), 4 * elements_per_task, [&](int64_t offset, int64_t end, int) {
      int64_t row = offset / starts.back(), column = offset % starts.back();
      for (size_t part = std::ranges::upper_bound(starts, column) - starts.begin() - 1; offset < end;
           ++part) {
        if (part + 1 == starts.size()) {
          ++row;
          part = column = 0;
        }
        const int64_t count = std::min(starts[part + 1] - column, end - offset);
        if (count == 0) continue;
        const int64_t place = row * (starts[part + 1] - starts[part]) + column - starts[part];
        if (whole_input) {
          copy_run(data.out<std::byte>(part) + place, data.in<std::byte>(*whole_input) + offset, count);
        } else {
          copy_run(data.out<std::byte>() + offset, data.in<std::byte>(part) + place, count);
        }
        column += count;
        offset += count;
      }
    });
  }};
}

int axis_input(const OpContext& context, size_t input, const Shape& whole) {
  return resolve_axis(*scalar_integer(context, input, "the axis"), whole.rank());
}

int axis_attribute(const OpContext& context, int rank) {
  return resolve_axis(context.attrs.get<int64_t>("axis", 0), rank);
}

size_t part_count(const OpContext& context, std::string_view attribute) {
  const auto count = context.attrs.get<int64_t>(attribute);
  if (count < (attribute == "num" ? 0 : 1) || count > most_parts) fail("cannot make {} parts", count);
  return count;
}

std::vector<Output> gradients_or_zeros(Context c) {
  std::vector<Output> parts(c.output_gradients.begin(), c.output_gradients.end());
  for (int part = 0; part < std::ssize(parts); ++part) {
    if (!parts[part]) parts[part] = zeros_like(c.output(part));
  }
  return parts;
}

Infos infer_concat(const OpContext& context) {
  const std::span parts = context.inputs.first(context.inputs.size() - 1);
  const std::optional<int64_t> given = scalar_integer(context, parts.size(), "the axis");
  const auto ranked =
      std::ranges::find_if(parts, [](const TensorInfo& part) { return part.shape.has_rank(); });
  if (ranked == parts.end()) return {{context.dtype(0)}};
  const int rank = ranked->shape.rank();
  if (!given) return {{context.dtype(0), Shape::of_rank(rank)}};

  const int axis = resolve_axis(*given, rank);
  Shape rest = Shape::of_rank(rank);
  int64_t length = 0;
  for (const TensorInfo& part : parts) {
    if (differ(part.shape.rank(), rank) || !rest.is_compatible_with(with_dim(part.shape, axis, any))) {
      fail("the parts differ outside axis {}: {} and {}; join them along the axis in which they differ", axis,
           ranked->shape, part.shape);
    }
    rest = merged(rest, with_dim(part.shape, axis, any), "the parts");
    length = length == any || part.shape[axis] == any ? any : checked_sum(length, part.shape[axis]);
  }
  return {{context.dtype(0), with_dim(rest, axis, length)}};
}

Kernel prepare_concat(const OpContext& context) {
  const size_t count = context.inputs.size() - 1;
  return parts_kernel(context.outputs[0], axis_input(context, count, context.outputs[0].shape),
                      context.inputs.first(count), {});
}

Output concat_gradient(Context c) {
  const int count = c.node.input_count() - 1;
  const Node parts = shared_by_inputs(c, [&](const std::string& name) {
    const int axis = static_cast<int>(known_integers(c.input(count))[0]);
    std::vector<Output> sizes(count);
    for (int part = 0; part < count; ++part) sizes[part] = dim(c.input(part), axis);
    return make_node("SplitV", {c.gradient(), stack(sizes), integer(c.node.graph(), axis)},
                     {{"num_split", int64_t{count}}}, name);
  });
  return parts.output(c.wanted);
}

/// Where each part begins, from the axis and the parts' shapes.
Infos infer_concat_offsets(const OpContext& context) {
  Infos offsets;
  const std::optional<int64_t> axis = scalar_integer(context, 0, "the axis");
  int64_t start = axis ? 0 : any;
  for (size_t input = 1; input < context.inputs.size(); ++input) {
    const Shape vector = with_rank(context.shape(input), 1, "a shape");
    if (start == any || !context.integers(input)) {
      start = any;
      offsets.push_back({context.dtype(input), vector});
      continue;
    }
    const Shape part = context.spelled_shape(input);
    Dims offset(part.rank(), 0);
    offset[resolve_axis(*axis, part.rank())] = start;
    start = checked_sum(start, part[*axis]);
    offsets.push_back(known_integer_info(context.dtype(input), vector, offset));
  }
  return offsets;
}

/// The parts of `whole` with these sizes, once the axis is known.
Infos split_infos(const TensorInfo& whole, std::optional<int64_t> axis, const Dims& sizes) {
  Infos parts;
  for (const int64_t size : sizes) {
    const Shape& shape = whole.shape;
    parts.push_back({whole.dtype, !shape.has_rank() ? shape
                                  : axis            ? with_dim(shape, resolve_axis(*axis, shape.rank()), size)
                                                    : Shape::of_rank(shape.rank())});
  }
  return parts;
}

int64_t length_along(const Shape& shape, std::optional<int64_t> axis) {
  return axis && shape.has_rank() ? shape[resolve_axis(*axis, shape.rank())] : any;
}

Infos infer_split(const OpContext& context) {
  const auto count = static_cast<int64_t>(part_count(context, "num_split"));
  const std::optional<int64_t> axis = scalar_integer(context, 0, "the axis");
  const int64_t length = length_along(context.shape(1), axis);
  if (length != any && length % count != 0) {
    fail("axis {} of {} does not split into {} equal parts; give unequal sizes to split_sizes", *axis,
         context.shape(1), count);
  }
  return split_infos(context.inputs[1], axis, Dims(count, length == any ? any : length / count));
}

Infos infer_split_sizes(const OpContext& context) {
  const size_t count = part_count(context, "num_split");
  merged(context.shape(1), {count}, "the sizes and the parts");
  const std::optional<int64_t> axis = scalar_integer(context, 2, "the axis");
  Dims sizes = context.partial_integers(1).value_or(Dims(count, unknown_entry));
  if (!context.integers(1)) std::ranges::replace(sizes, unknown_entry, any);
  const int64_t length = length_along(context.shape(0), axis);
  if (context.integers(1)) {
    int64_t total = 0;
    for (const int64_t size : sizes) total = checked_sum(total, std::max<int64_t>(size, 0));
    const auto open = std::ranges::count_if(sizes, [](int64_t size) { return size < 0; });
    if (open > 1 || std::ranges::min(sizes) < -1 ||
        (length != any && (open ? total > length : total != length))) {
      fail("the sizes {} do not fit the axis of {}", list_text(sizes), context.shape(0));
    }
    if (length != any) std::ranges::replace(sizes, -1, length - total);
  }
  return split_infos(context.inputs[0], axis, sizes);
}

template <size_t whole, size_t axis>
Kernel prepare_split(const OpContext& context) {
  return parts_kernel(context.inputs[whole], axis_input(context, axis, context.shape(whole)), context.outputs,
                      whole);
}

template <int axis>
Output split_gradient(Context c) {
  std::vector<Output> inputs = gradients_or_zeros(c);
  if (inputs.size() == 1) return inputs[0];
  inputs.push_back(c.input(axis));
  return make("ConcatV2", inputs);
}

Infos infer_stack(const OpContext& context) {
  Shape part = context.shape(0);
  for (const TensorInfo& input : context.inputs) part = merged(part, input.shape, "the parts");
  if (!part.has_rank()) return {{context.dtype(0)}};
  const int axis = axis_attribute(context, part.rank() + 1);
  return {{context.dtype(0), with_new_axis(part, axis, std::ssize(context.inputs))}};
}

Output stack_gradient(Context c) {
  const Attrs attrs{{"axis", c.node.attrs().get<int64_t>("axis", 0)}, {"num", int64_t{c.node.input_count()}}};
  return shared_by_inputs(
             c, [&](const std::string& name) { return make_node("Unpack", {c.gradient()}, attrs, name); })
      .output(c.wanted);
}

Infos infer_unstack(const OpContext& context) {
  const size_t count = part_count(context, "num");
  const Shape& shape = context.shape(0);
  if (!shape.has_rank()) return Infos(count, {context.dtype(0)});
  const int axis = axis_attribute(context, shape.rank());
  if (differ(shape[axis], static_cast<int64_t>(count)))
    fail("axis {} of {} does not have size {}", axis, shape, count);
  return Infos(count, {context.dtype(0), without_axis(shape, axis)});
}

}  // namespace

Family joining_ops() {
  static constexpr OpDef ops[] = {
      {.type = "ConcatV2",
       .inputs = "T..., const Tidx:index",
       .infer = infer_concat,
       .prepare = prepare_concat,
       .gradient = concat_gradient,
       .kind = OpKind::rearranges},
      {.type = "ConcatOffset",
       .inputs = "const int32, const shape_type:index...",
       .infer = infer_concat_offsets,
       .gradient = not_differentiable},
      {.type = "Split",
       .inputs = "const int32, T",
       .infer = infer_split,
       .prepare = prepare_split<1, 0>,
       .gradient = split_gradient<0>,
       .kind = OpKind::rearranges},
      {.type = "SplitV",
       .inputs = "T, const Tlen:index, const int32",
       .infer = infer_split_sizes,
       .prepare = prepare_split<0, 2>,
       .gradient = split_gradient<2>,
       .kind = OpKind::rearranges},
      {.type = "Pack",
       .inputs = "T...",
       .infer = infer_stack,
       .prepare =
           [](const OpContext& context) {
             const TensorInfo& whole = context.outputs[0];
             return parts_kernel(whole, axis_attribute(context, whole.shape.rank()), context.inputs, {});
           },
       .gradient = stack_gradient,
       .kind = OpKind::rearranges},
      {.type = "Unpack",
       .inputs = "T",
       .infer = infer_unstack,
       .prepare =
           [](const OpContext& context) {
             return parts_kernel(context.inputs[0], axis_attribute(context, context.shape(0).rank()),
                                 context.outputs, 0);
           },
       .gradient =
           [](Context c) {
             return make("Pack", gradients_or_zeros(c), {{"axis", c.node.attrs().get<int64_t>("axis", 0)}});
           },
       .kind = OpKind::rearranges},
  };
  return ops;
}

Output concat(const std::vector<Output>& parts, int axis, std::string_view name) {
  if (parts.empty()) fail("concat: needs at least one tensor");
  // TensorFlow's op takes two or more.
  if (parts.size() == 1) return identity(parts[0], name);
  std::vector<Output> inputs = parts;
  inputs.push_back(integer(parts[0].graph(), axis));
  return make("ConcatV2", inputs, {}, name);
}

std::vector<Output> split(const Output& x, int count, int axis, std::string_view name) {
  return make_node("Split", {integer(x.graph(), axis), x}, {{"num_split", int64_t{count}}}, name).outputs();
}

std::vector<Output> split_sizes(const Output& x, const std::vector<int64_t>& sizes, int axis,
                                std::string_view name) {
  const Graph graph = x.graph();
  return make_node("SplitV", {x, integers(graph, sizes), integer(graph, axis)},
                   {{"num_split", static_cast<int64_t>(sizes.size())}}, name)
      .outputs();
}

Output stack(const std::vector<Output>& parts, int axis, std::string_view name) {
  return make("Pack", parts, {{"axis", int64_t{axis}}}, name);
}

std::vector<Output> unstack(const Output& x, int axis, std::string_view name) {
  if (x.shape()[axis] == any) fail("unstack: the size of axis {} of {} must be known", axis, x.shape());
  return make_node("Unpack", {x}, {{"axis", int64_t{axis}}, {"num", x.shape()[axis]}}, name).outputs();
}

}  // namespace gradweave
