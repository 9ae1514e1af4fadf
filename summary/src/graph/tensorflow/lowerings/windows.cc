// Convolutions, pools and norms with their channels first, or over three axes.
#include "graph/tensorflow/known_ops.h"
#include "graph/tensorflow/lowerings/lowerings.h"

namespace gradweave::tf {
namespace {

/// The attributes of the same op with its channels last.
Attrs with_channels_last(const Attrs& given) {
  Attrs attrs;
  for (const auto& [name, value] : given) {
    if (is_stored_attr(name)) attrs.set(name, value);
  }
  attrs.set("data_format", std::string("NHWC"));
  for (const std::string name : {"strides", "dilations", "ksize", "explicit_paddings"}) {
    Dims list = attrs.get(name, Dims());
    const ptrdiff_t width = name == "explicit_paddings" ? 2 : 1;
    if (std::ssize(list) < 4 * width) continue;
    std::rotate(list.begin() + width, list.begin() + 2 * width, list.end());
    attrs.set(name, list);
  }
  return attrs;
}

/// Transpose, op, transpose: the planner cancels what it can. `roles` has a letter for each leading input:
/// 'i' for images, and 's' for their shape.
Outputs around_transposes(const Call& c, std::string_view roles) {
  if (!c.is_channels_first()) fail("it has its channels last already");
  Outputs inputs = c.inputs;
  for (size_t input = 0; input < roles.size(); ++input) {
    if (roles[input] == 'i') inputs[input] = transpose(c[input], {0, 2, 3, 1});
    if (roles[input] == 's') inputs[input] = gather(c[input], wholes(c.graph, {0, 2, 3, 1}));
  }
  Outputs results = node_of(c.type, inputs, with_channels_last(c.attrs)).outputs();
  if (!c.type.ends_with("Filter")) results[0] = transpose(results[0], {0, 3, 1, 2});
  return results;
}

template <char... roles>
Outputs channels_first(const Call& c) {
  return around_transposes(c, std::string{roles...});
}

Outputs add_bias_first(const Call& c) {
  if (!c.is_channels_first()) fail("it has its channels last already");
  const Output last = move_axis(c[0], 1, -1);
  return {c.type == "BiasAdd" ? move_axis(bias_add(last, c[1]), -1, 1) : op("BiasAddGrad", {last})};
}

/// Three numbers of a list of five.
Dims volume_attr(const Call& c, std::string_view name) {
  const Dims list = c.attrs.get(name, Dims(5, 1));
  if (list.size() != 5 || c.is_channels_first())
    fail("its {} must have five entries, with the channels last", name);
  for (const int64_t entry : list) checked_count(name, entry, 1);
  return {list[1], list[2], list[3]};
}

Padding padding_of(const Call& c) {
  return c.attrs.get<std::string>("padding") == "SAME" ? Padding::same : Padding::valid;
}

/// Applies `function` to each plane of each volume.
Output by_plane(const Output& x, const std::function<Output(const Output&)>& function) {
  const Output planes = function(shaped(x, Outputs{size_at(x, 0) * size_at(x, 1)} + dims_of(x, 2)));
  return shaped(planes, dims_of(x, 0, 2) + dims_of(planes, 1));
}

/// The planes that one plane of the result reads lie side by side in the channels.
Outputs convolve_volumes(const Call& c) {
  const Dims strides = volume_attr(c, "strides"), dilations = volume_attr(c, "dilations");
  const int64_t taps = checked_few("the filter's depth", known_size(c[1], 0)),
                span = (taps - 1) * dilations[0] + 1;
  const Output depth = size_at(c[0], 1), none = whole(c.graph, 0);
  if (known_size(c[0], 4) != known_size(c[1], 3)) fail("gradweave has no groups in three dimensions");
  const bool pads = padding_of(c) == Padding::same;
  const Output count = floor_divide(depth + (strides[0] - (pads ? 1 : span)), strides[0]);
  const Output missing = maximum((count - 1) * strides[0] + span - depth, 0),
               before = floor_divide(missing, 2);
  const Output x = padded(c[0], {none, before, none, none, none}, {none, missing - before, none, none, none});
  Outputs shifted;
  for (int64_t tap = 0; tap < taps; ++tap)
    shifted.push_back(gather(x, count_to(count) * strides[0] + tap * dilations[0], 1));
  const Output filter = shaped(transpose(c[1], {1, 2, 0, 3, 4}),
                               dims_of(c[1], 1, 3) + Outputs{size_at(c[1], 3) * taps, size_at(c[1], 4)});
  return {by_plane(taps == 1 ? shifted[0] : concat(shifted, 4), [&](const Output& planes) {
    return conv2d(planes, filter, {{strides[1], strides[2]}, padding_of(c), {dilations[1], dilations[2]}});
  })};
}

/// Within the planes, and then across them.
Outputs pool_volumes(const Call& c) {
  const Dims strides = volume_attr(c, "strides"), window = volume_attr(c, "ksize");
  const auto pooled = [&](const Output& images, Size2D size, Size2D steps) {
    return (c.type == "MaxPool3D" ? max_pool : avg_pool)(images, {size, steps, padding_of(c)}, {});
  };
  const Output x = by_plane(c[0], [&](const Output& planes) {
    return pooled(planes, {window[1], window[2]}, {strides[1], strides[2]});
  });
  const Output lines = shaped(x, dims_of(x, 0, 2) + Outputs{size_at(x, 2) * size_at(x, 3), size_at(x, 4)});
  const Output result = pooled(lines, {window[0], 1}, {strides[0], 1});
  return {shaped(result, dims_of(result, 0, 2) + dims_of(x, 2))};
}

Outputs pool_by_inputs(const Call& c) {
  const std::optional<Dims> window = known(c[1]), strides = known(c[2]);
  if (!window || !strides) fail("its window and its strides must be constants");
  Attrs attrs = c.attrs;
  attrs.set("ksize", *window);
  attrs.set("strides", *strides);
  return c.is_channels_first() ? around_transposes({"MaxPool", c.graph, {c[0]}, attrs}, "i")
                               : Outputs{op("MaxPool", {c[0]}, attrs)};
}

}  // namespace

Family window_lowerings() {
  return {
      {"Conv2D", channels_first<'i'>},
      {"Conv2DBackpropInput", channels_first<'s', '-', 'i'>},
      {"Conv2DBackpropFilter", channels_first<'i', '-', 'i'>},
      {"DepthwiseConv2dNative", channels_first<'i'>},
      {"DepthwiseConv2dNativeBackpropInput", channels_first<'s', '-', 'i'>},
      {"DepthwiseConv2dNativeBackpropFilter", channels_first<'i', '-', 'i'>},
      {"MaxPool", channels_first<'i'>},
      {"MaxPoolGrad", channels_first<'i', 'i', 'i'>},
      {"AvgPool", channels_first<'i'>},
      {"AvgPoolGrad", channels_first<'s', 'i'>},
      {"FusedBatchNormV3", channels_first<'i'>},
      {"FusedBatchNormGradV3", channels_first<'i', 'i'>},
      {"BiasAdd", add_bias_first},
      {"BiasAddGrad", add_bias_first},
      {"MaxPoolV2", pool_by_inputs},
      {"Conv3D", convolve_volumes},
      {"MaxPool3D", pool_volumes},
      {"AvgPool3D", pool_volumes},
  };
}

}  // namespace gradweave::tf
