// Ops that move blocks of pixels into the channels or the batch, and back.
#include "graph/queries.h"
#include "graph/tensorflow/lowerings/lowerings.h"

namespace gradweave::tf {
namespace {

/// On the last node of a SpaceToBatchND.
constexpr const char* block_attr = "_block";

Outputs move_depth(const Call& c) {
  const Output x =
      c.is_channels_first() ? transpose(c[0], {0, 2, 3, 1}) : ensure_shape(c[0], Shape::of_rank(4));
  const Output side = whole(c.graph, checked_count("block_size", c.integer("block_size", 0), 2));
  const Outputs dims = dims_of(x);
  const auto regrouped = [&](const Outputs& apart, const Outputs& result) {
    return shaped(transpose(shaped(x, apart), {0, 1, 3, 2, 4, 5}), result);
  };
  const Output depth = floor_divide(dims[3], side * side);
  const Output down = floor_divide(dims[1], side), across = floor_divide(dims[2], side);
  const Output result = c.type == "DepthToSpace" ? regrouped({dims[0], dims[1], dims[2], side, side, depth},
                                                             {dims[0], dims[1] * side, dims[2] * side, depth})
                                                 : regrouped({dims[0], down, side, across, side, dims[3]},
                                                             {dims[0], down, across, dims[3] * side * side});
  return {c.is_channels_first() ? transpose(result, {0, 3, 1, 2}) : result};
}

Dims block_of(const Call& c) {
  const std::optional<Dims> block = known(c[1]);
  if (!block || std::ssize(*block) >= rank_of(c[0]))
    fail("its block_shape must be a constant that fits its input");
  for (const int64_t side : *block) checked_count("a block's side", side, 1);
  return *block;
}

/// Pads or crops the axes after the first. `amounts` has two numbers for each.
Output with_borders(const Output& x, const Output& amounts, int count) {
  const Output none = whole(x.graph(), 0), wide = reshape(cast(amounts, DType::int64), {count, 2});
  const auto side = [&](int which) {
    return Outputs{none} + entries_of(strided_slice(wide, {{}, {.at = which}})) +
           Outputs(rank_of(x) - 1 - count, none);
  };
  return padded(x, side(0), side(1));
}

Outputs space_to_batch(const Call& c) {
  const Dims block = block_of(c);
  const int count = static_cast<int>(block.size());
  const Output x = with_borders(c[0], c[2], count);
  const Outputs dims = dims_of(x), rest = dims_of(x, 1 + count);
  Outputs apart{dims[0]}, result{dims[0]};
  Dims order;
  for (int axis = 0; axis < count; ++axis) {
    const Output side = whole(c.graph, block[axis]);
    apart = apart + Outputs{result.emplace_back(floor_divide(dims[1 + axis], side)), side};
    result[0] = result[0] * side;
    order.push_back(2 + 2 * axis);
  }
  order.push_back(0);
  for (int axis = 0; axis < count; ++axis) order.push_back(1 + 2 * axis);
  std::ranges::copy(count_from(1 + 2 * count, count + rank_of(x)), std::back_inserter(order));
  return {op("Reshape", {transpose(shaped(x, apart + rest), order), stack(result + rest)},
             {{block_attr, block}})};
}

/// TensorFlow spells a dilated convolution as a plain one between the two ops, for one axis with an
/// ExpandDims and a Squeeze around it. Gives that convolution, dilated, or no tensor.
Output as_dilated(const Output& blocks, const Dims& block) {
  const auto behind = [](const Output& tensor, std::string_view type) { return operand(tensor, type, 0); };
  const bool is_line = block.size() == 1;
  const Output result = is_line ? behind(blocks, "Squeeze") : blocks;
  if (!result || block.size() > 2 || !is_op(result.node(), {"Conv2D", "DepthwiseConv2dNative"})) return {};
  Attrs attrs = result.node().attrs();
  const Output images = result.node().input(0);
  const Output moved = behind(is_line ? behind(images, "ExpandDims") : images, "Identity");
  const auto is_second_axis = [](const std::optional<Dims>& axes) {
    return axes == Dims{1} || axes == Dims{-3};
  };
  if (!moved || !moved.node().attrs().contains(block_attr) ||
      moved.node().attrs().get<Dims>(block_attr) != block || attrs.get<std::string>("padding") != "VALID" ||
      attrs.get<Dims>("strides") != Dims(4, 1) || attrs.get("dilations", Dims(4, 1)) != Dims(4, 1) ||
      (is_line && !(is_second_axis(known(images.node().input(1))) &&
                    is_second_axis(blocks.node().attrs().get("squeeze_dims", Dims())))))
    return {};
  const Output x = behind(behind(behind(moved, "Reshape"), "Transpose"), "Reshape");
  attrs.set("dilations", Dims{1, is_line ? 1 : block[0], block.back(), 1});
  const Output dilated =
      op(result.node().type(), {is_line ? expand_dims(x, 1) : x, result.node().input(1)}, attrs);
  return is_line ? squeeze(dilated, 1) : dilated;
}

Outputs batch_to_space(const Call& c) {
  const Dims block = block_of(c);
  const int count = static_cast<int>(block.size());
  if (const Output dilated = as_dilated(c[0], block)) return {with_borders(dilated, -c[2], count)};
  const Outputs dims = dims_of(c[0]), rest = dims_of(c[0], 1 + count),
                sides = entries_of(wholes(c.graph, block));
  Outputs result{floor_divide(dims[0], product_of(c.graph, sides))};
  const Output apart = shaped(c[0], sides + result + dims_of(c[0], 1));
  Dims order{count};
  for (int axis = 0; axis < count; ++axis) {
    order.insert(order.end(), {count + 1 + axis, axis});
    result.push_back(dims[1 + axis] * sides[axis]);
  }
  std::ranges::copy(count_from(1 + 2 * count, rank_of(apart)), std::back_inserter(order));
  return {with_borders(shaped(transpose(apart, order), result + rest), -c[2], count)};
}

}  // namespace

Family block_lowerings() {
  return {
      {"DepthToSpace", move_depth},
      {"SpaceToDepth", move_depth},
      {"SpaceToBatchND", space_to_batch},
      {"BatchToSpaceND", batch_to_space},
  };
}

}  // namespace gradweave::tf
