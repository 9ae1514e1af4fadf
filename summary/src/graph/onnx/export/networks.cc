// Convolutions, pools, norms and losses.
#include "core/arithmetic.h"
#include "graph/onnx/export/writer.h"

namespace gradweave::onnx {
namespace {

Dims channels_first_order() { return {0, 3, 1, 2}; }

Dims height_and_width(const Node& node, const char* name) {
  const Dims all = node.attrs().get(name, Dims{1, 1, 1, 1});
  return {all[1], all[2]};
}

/// ONNX's pads, unless they depend on sizes that are not known.
std::optional<Dims> pads_of(const Node& node, const Shape& images, const Dims& window) {
  const auto& padding = node.attrs().get<std::string>("padding");
  Dims pads(4);
  for (int axis = 0; axis < 2 && padding != "VALID"; ++axis) {
    if (padding == "EXPLICIT") {
      for (const int side : {0, 1})
        pads[axis + 2 * side] = node.attrs().get<Dims>("explicit_paddings")[2 + 2 * axis + side];
      continue;
    }
    const int64_t stride = height_and_width(node, "strides")[axis], size = stride == 1 ? 1 : images[1 + axis];
    if (size == any) return std::nullopt;
    const int64_t span = (window[axis] - 1) * height_and_width(node, "dilations")[axis] + 1;
    const int64_t total = std::max<int64_t>((ceil_div(size, stride) - 1) * stride + span - size, 0);
    pads[axis] = total / 2;
    pads[axis + 2] = total - total / 2;
  }
  return pads;
}

Attrs window_of(const Node& node, const Dims& window) {
  Attrs attrs{{"kernel_shape", window}, {"strides", height_and_width(node, "strides")}};
  if (height_and_width(node, "dilations") != Dims{1, 1})
    attrs.set("dilations", height_and_width(node, "dilations"));
  if (const std::optional<Dims> pads = pads_of(node, node.input(0).shape(), window)) {
    attrs.set("pads", *pads);
  } else {
    attrs.set("auto_pad", std::string("SAME_UPPER"));
  }
  return attrs;
}

AllWritten write_convolution(ModelWriter& w, const Node& node) {
  const Output x = node.input(0), filter = node.input(1);
  const Dims window{known_size(filter, 0), known_size(filter, 1)};
  Attrs attrs = window_of(node, window);
  std::string weights;
  if (node.type() == "Conv2D") {
    weights = w.in_order(filter, {3, 2, 0, 1});
    attrs.set("group", node.attrs().get<int64_t>(
                           "_gradweave_groups",
                           std::max<int64_t>(x.shape()[3] / std::max<int64_t>(known_size(filter, 2), 1), 1)));
  } else {
    weights = w.in_order(filter, {2, 3, 0, 1});
    if (known_size(filter, 3) != 1)
      weights = w.add("Reshape", {weights, w.list({-1, 1, window[0], window[1]})});
    attrs.set("group", known_size(filter, 2));
  }
  return {{w.add("Conv", {w.in_order(x, channels_first_order()), weights}, attrs), channels_first_order()}};
}

AllWritten write_transposed_convolution(ModelWriter& w, const Node& node) {
  const Output filter = node.input(1), x = node.input(2);
  const Shape& images = node.output().shape();
  const Dims window{known_size(filter, 0), known_size(filter, 1)},
      strides = height_and_width(node, "strides");
  const Dims dilations = height_and_width(node, "dilations");
  std::optional<Dims> pads = pads_of(node, images, window);
  if (!pads) fail("with SAME padding and strides, its images must have a fixed size");
  bool is_fixed = true;
  Dims extra(2);
  for (int axis = 0; axis < 2; ++axis) {
    const int64_t size = x.shape()[1 + axis];
    const bool is_known = size != any && images[1 + axis] != any;
    // Where the size is open, the result is as large as can be, and is cut afterwards.
    const int64_t spare = !is_known ? 1 - strides[axis]
                                    : (size - 1) * strides[axis] + (window[axis] - 1) * dilations[axis] + 1 -
                                          (*pads)[axis] - images[1 + axis];
    (*pads)[axis + 2] = std::max<int64_t>(spare, 0);
    extra[axis] = std::max<int64_t>(-spare, 0);
    is_fixed &= is_known;
  }
  const Attrs attrs{{"strides", strides},
                    {"dilations", dilations},
                    {"pads", *pads},
                    {"output_padding", extra},
                    {"group", std::max<int64_t>(images[3] / std::max<int64_t>(known_size(filter, 2), 1), 1)}};
  std::string result = w.add(
      "ConvTranspose", {w.in_order(x, channels_first_order()), w.in_order(filter, {3, 2, 0, 1})}, attrs);
  if (!is_fixed)
    result = w.add("Slice", {result, w.list({0, 0}),
                             w.add("Gather", {w.as_int64(node.input(0)), w.list({1, 2})}), w.list({2, 3})});
  return {{result, channels_first_order()}};
}

AllWritten write_pool(ModelWriter& w, const Node& node) {
  return {{w.add(node.type() == "MaxPool" ? "MaxPool" : "AveragePool",
                 {w.in_order(node.input(0), channels_first_order())},
                 window_of(node, height_and_width(node, "ksize"))),
           channels_first_order()}};
}

AllWritten write_batch_norm(ModelWriter& w, const Node& node) {
  const double epsilon = node.attrs().get("epsilon", 1e-4);
  Names inputs{w.in_order(node.input(0), channels_first_order())};
  for (int input = 1; input < 5; ++input) inputs.push_back(w.in_order(node.input(input)));
  const bool is_training = node.attrs().get("is_training", true);
  if (is_training) {
    const std::string axes = w.list({0, 2, 3}), mean = w.add("ReduceMean", {inputs[0], axes}),
                      centred = w.add("Sub", {inputs[0], mean});
    inputs[3] = w.add("Squeeze", {mean, axes});
    inputs[4] = w.add("ReduceMean", {w.add("Mul", {centred, centred}), axes}, {{"keepdims", false}});
  }
  AllWritten results{{w.add("BatchNormalization", inputs, {{"epsilon", epsilon}}), channels_first_order()}};
  if (!is_training || node.attrs().get("exponential_avg_factor", 1.0) != 1) return results;
  // The variance with Bessel's correction.
  const DType dtype = node.output().dtype();
  const std::string one = w.number(1, dtype);
  const std::string count = w.converted(
      w.add("Div", {w.add("Size", {inputs[0]}), w.add("Size", {inputs[1]})}), DType::int64, dtype);
  return {results[0], inputs[3],
          w.add("Mul", {inputs[4], w.add("Div", {count, w.add("Max", {w.add("Sub", {count, one}), one})})})};
}

AllWritten write_softmax(ModelWriter& w, const Node& node) {
  const Written x = w.as_it_lies(node.input(0));
  return {{w.add(node.type(), {x.name}, {{"axis", x.place_of(-1)}}), x.order}};
}

AllWritten write_cross_entropy(ModelWriter& w, const Node& node) {
  const std::string logits = w.in_order(node.input(0));
  if (node.type().starts_with("Sparse"))
    return {w.add("SoftmaxCrossEntropyLoss", {logits, w.as_int64(node.input(1))},
                  {{"reduction", std::string("none")}})};
  const std::string terms = w.add("Mul", {w.add("LogSoftmax", {logits}), w.in_order(node.input(1))});
  return {w.add("Neg", {w.add("ReduceSum", {terms, w.list({-1})}, {{"keepdims", false}})})};
}

}  // namespace

Spellings network_spellings() {
  return {
      {"Conv2D", write_convolution},
      {"DepthwiseConv2dNative", write_convolution},
      {"Conv2DBackpropInput", write_transposed_convolution},
      {"MaxPool", write_pool},
      {"AvgPool", write_pool},
      {"FusedBatchNormV3", write_batch_norm},
      {"Softmax", write_softmax},
      {"LogSoftmax", write_softmax},
      {"SoftmaxCrossEntropyWithLogits", write_cross_entropy},
      {"SparseSoftmaxCrossEntropyWithLogits", write_cross_entropy},
  };
}

}  // namespace gradweave::onnx
