// Convolutions over one to three axes, plain and transposed.
#include <utility>

#include "core/arithmetic.h"
#include "graph/onnx/lowerings/families.h"
#include "graph/onnx/lowerings/images/window.h"

namespace gradweave::onnx {
namespace {

Window window_of_filter(Call& c, const Output& filter) {
  c.ignore({"kernel_shape"});
  Dims sizes;
  for (int axis = 2; axis < rank_of(filter); ++axis) sizes.push_back(known_size(filter, axis));
  if (sizes.size() > 3) fail("gradweave convolves over at most three axes");
  return {c, sizes};
}

/// From [a, b, taps...] to [taps..., b, a].
Output taps_first(const Output& filter) {
  Dims order = count_from(2, rank_of(filter));
  order.insert(order.end(), {1, 0});
  const Output moved = transpose(filter, order);
  return order.size() == 3 ? expand_dims(moved, 0) : moved;
}

Output convolve_images(const Output& x, const Output& filter, const Window& window, int64_t groups) {
  Attrs attrs = window.attrs();
  const Dims strides = attrs.get<Dims>("strides");
  // TensorFlow has this op on every processor, unlike groups.
  if (groups > 1 && filter.shape()[2] == 1 && filter.shape()[3] == groups && strides[1] == strides[2])
    return op("DepthwiseConv2dNative", {x, transpose(filter, {0, 1, 3, 2})}, std::move(attrs));
  if (x.shape()[3] == any || x.shape()[3] / groups != filter.shape()[2])
    attrs.set("_gradweave_groups", groups);
  return op("Conv2D", {x, filter}, std::move(attrs));
}

/// Channels last. A volume's convolution is a sum of its planes'.
Output convolve(const Output& x, const Output& filter, const Window& window, int64_t groups) {
  if (window.rank() < 3) return convolve_images(x, filter, window, groups);
  checked_few("the filter's depth", window.sizes[0]);
  const Output volume = pad(x, {{}, {window.before[0], window.after[0]}, {}, {}, {}});
  const Output places = window.places(0, size_at(volume, 1)), batch = size_at(x, 0),
               depth = size_at(places, 0);
  Outputs terms;
  for (const Output& plane : unstack(filter)) {
    const Output planes = gather(volume, strided_slice(places, {{}, {.at = std::ssize(terms)}}), 1);
    terms.push_back(
        convolve_images(shaped(planes, Outputs{batch * depth} + dims_of(x, 2)), plane, window, groups));
  }
  return shaped(add_n(terms), Outputs{batch, depth} + dims_of(terms[0], 1));
}

Output with_bias(const Output& sums, const Output& bias, const Window& window) {
  const Node& node = sums.node();
  // TensorFlow would fuse a BiasAdd into a grouped convolution, and then could not run it.
  const bool is_grouped = node.type() == "Conv2D" && node.input(0).shape()[3] != node.input(1).shape()[2];
  if (bias && !bias.shape().is_compatible_with({sums.shape()[-1]}))
    fail("its bias {} does not fit {} filters", bias.shape(), sums.shape()[-1]);
  return channels_first(!bias ? sums : is_grouped ? sums + bias : bias_add(sums, bias), window.rank());
}

/// As a plain convolution, with zeros between the input's elements and the filter turned round.
Output convolve_spread_out(Output x, const Output& filter, Window window, int64_t groups) {
  const Graph graph = x.graph();
  Outputs before(2, whole(graph, 0)), after = before;
  for (int axis = 0; axis < window.rank(); ++axis) {
    const int64_t stride = std::exchange(window.strides[axis], 1), reach = window.span(axis) - 1;
    Outputs dims = dims_of(x);
    dims[2 + axis] = dims[2 + axis] * stride;
    std::vector<PadAxis> gaps(dims.size() + 1);
    gaps[3 + axis].after = stride - 1;
    x = shaped(pad(expand_dims(x, 3 + axis), gaps), dims);
    before.push_back(whole(graph, reach - std::exchange(window.before[axis], 0)));
    after.push_back(whole(graph, reach - std::exchange(window.after[axis], 0) - (stride - 1)));
  }
  const Output count = whole(graph, groups), each = floor_divide(size_at(filter, 0), count),
               filters = size_at(filter, 1);
  const Outputs taps = dims_of(filter, 2);
  const Output turned = shaped(move_axis(shaped(filter, Outputs{count, each, filters} + taps), 2, 1),
                               Outputs{count * filters, each} + taps);
  return convolve(channels_last(padded(x, before, after), window.rank()),
                  taps_first(reverse(turned, count_from(2, rank_of(filter)))), window, groups);
}

Results transposed_convolution(Call& c) {
  const Output x = c[0], filter = c[1], bias = c.if_given(2);
  Window window = window_of_filter(c, filter);
  const int64_t groups = c.count("group", 1);
  const std::string mode = c.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER", ""});
  const Dims extra = c.attr("output_padding", Dims(window.rank(), 0)), asked = c.attr("output_shape", Dims());
  if (std::ssize(extra) != window.rank() || (!asked.empty() && asked.size() < extra.size()))
    fail("its lists do not fit its filter");

  // From here on, `after` is what is cut from the full result's end. It is negative where zeros are added.
  bool is_gradient = window.rank() < 3;
  Outputs sizes;
  for (int axis = 0; axis < window.rank(); ++axis) {
    const int64_t stride = window.strides[axis], added = checked_count("output_padding", extra[axis], 0);
    if (!asked.empty() || mode.starts_with("SAME")) {
      const int64_t total =
          window.span(axis) + added - stride +
          (asked.empty() ? 0
                         : checked_product(known_size(x, 2 + axis), stride) -
                               checked_count("output_shape", asked[asked.size() - extra.size() + axis], 0));
      window.before[axis] = std::max<int64_t>(mode == "SAME_UPPER" ? total / 2 : total - total / 2, 0);
      window.after[axis] = total - window.before[axis];
    }
    window.after[axis] -= added;
    is_gradient &= -window.after[axis] < stride;
    sizes.push_back((size_at(x, 2 + axis) - 1) * stride +
                    (window.span(axis) - window.before[axis] - window.after[axis]));
  }
  if (!is_gradient) return with_bias(convolve_spread_out(x, filter, window, groups), bias, window);
  for (int64_t& cut : window.after) cut = std::max<int64_t>(cut, 0);
  if (window.rank() == 1) sizes.insert(sizes.begin(), whole(c.graph, 1));
  Outputs shape = Outputs{size_at(x, 0)} + sizes + Outputs{size_at(filter, 1) * groups};
  for (Output& size : shape) size = cast(size, DType::int32);
  return with_bias(op("Conv2DBackpropInput",
                      {stack(shape), taps_first(filter), channels_last(x, window.rank())}, window.attrs()),
                   bias, window);
}

/// Adds blocks [batch, channels * taps, steps] into their places in an image.
Results add_up_blocks(Call& c) {
  const Outputs image = entries_of(c[1]), taps = entries_of(c[2]);
  const Window window(c, Dims(image.size(), 1));
  if (taps.size() != image.size()) fail("the image and the blocks differ in rank");
  Output places = whole(c.graph, 0), is_inside = constant(c.graph, Tensor::scalar(true));
  for (int rank = window.rank(), axis = 0; axis < rank; ++axis) {
    const Output room = image[axis] + (window.before[axis] + window.after[axis] - 1) -
                        (taps[axis] - 1) * window.dilations[axis];
    const Output place =
        count_to(taps[axis], 2 * rank - 1 - axis) * window.dilations[axis] - window.before[axis] +
        count_to(floor_divide(room, window.strides[axis]) + 1, rank - 1 - axis) * window.strides[axis];
    is_inside = logical_and(is_inside, logical_and(greater_equal(place, 0), less(place, image[axis])));
    places = places * image[axis] + place;
  }
  const Output segments = reshape(select(is_inside, places, -1), {-1});
  const Output blocks = shaped(c[0], {size_at(c[0], 0), whole(c.graph, -1), size_at(segments, 0)});
  return shaped(move_axis(segment_sum(move_axis(blocks, 2, 0), segments, product_of(c.graph, image)), 0, 2),
                dims_of(blocks, 0, 2) + image);
}

}  // namespace

Output convolution(Call& call, const Output& x, const Output& filter, const Output& bias) {
  Window window = window_of_filter(call, filter);
  window.pad_automatically(call, x);
  return with_bias(
      convolve(channels_last(x, window.rank()), taps_first(filter), window, call.count("group", 1)), bias,
      window);
}

Family convolution_lowerings() {
  return {{"Conv", [](Call& c) -> Results { return convolution(c, c[0], c[1], c.if_given(2)); }},
          {"ConvTranspose", transposed_convolution},
          {"Col2Im", add_up_blocks}};
}

}  // namespace gradweave::onnx
