// Batch and layer normalisation.
#include "autodiff/backward_pass.h"
#include "compute/batch_norm.h"
#include "families/families.h"
#include "support/window.h"

namespace gradweave {
namespace {

/// The number of channels, which the vectors among the inputs must all have.
int64_t check_channels(const OpContext& context, const Shape& images, std::initializer_list<size_t> vectors) {
  require_channels_last(context.attrs);
  Shape vector{images[3]};
  for (const size_t input : vectors)
    vector = merged(vector, context.shape(input), "the channels and a vector for them");
  if (context.dtype(*vectors.begin()) != context.dtype(0))
    fail("the images and the scale must have one dtype");
  return vector[0];
}

/// The outputs: y, the mean and variance for moving averages, those that y used, and one that is not used.
Infos infer_batch_norm(const OpContext& context) {
  const Shape images = with_rank(context.shape(0), 4, "the images");
  const bool reads_statistics =
      !context.attrs.get("is_training", true) || context.attrs.get("exponential_avg_factor", 1.0) != 1;
  if (reads_statistics) check_channels(context, images, {3, 4});
  Infos outputs(6, {context.dtype(0), {check_channels(context, images, {1, 2})}});
  outputs[0].shape = images;
  outputs[5].shape = {0};
  return outputs;
}

Infos infer_batch_norm_gradient(const OpContext& context) {
  const Shape images = merged(with_rank(context.shape(0), 4, "the gradient"), context.shape(1),
                              "the images and their gradient");
  const TensorInfo vector{context.dtype(0), {check_channels(context, images, {2, 3, 4})}};
  return {{context.dtype(0), images}, vector, vector, {context.dtype(0), {0}}, {context.dtype(0), {0}}};
}

Output batch_norm_gradient(Context c) {
  if (!c.gradient(0)) return {};
  const Attrs& attrs = c.node.attrs();
  const bool training = attrs.get("is_training", true);
  if (training && c.wanted > 2) return {};
  const Node all = shared_by_inputs(c, [&](const std::string& name) {
    return make_node("FusedBatchNormGradV3",
                     {c.gradient(0), c.input(0), c.input(1), training ? c.output(3) : c.input(3),
                      training ? c.output(4) : c.input(4), c.output(5)},
                     {{"epsilon", attrs.get("epsilon", 1e-4)}, {"is_training", training}}, name);
  });
  if (c.wanted <= 2) return all.output(c.wanted);
  const Output variance = c.input(4) + attrs.get("epsilon", 1e-4);
  return c.wanted == 3 ? -(all.output(2) * c.input(1)) * rsqrt(variance)
                       : -0.5 * (all.output(1) * c.input(1)) / variance;
}

/// Differentiates the composed form of FusedBatchNormGradV3. In training the statistics follow from x, so
/// they are computed again and their inputs get nothing.
Output batch_norm_second_gradient(Context c) {
  const bool training = c.node.attrs().get("is_training", true);
  if (c.wanted > (training ? 2 : 4)) return {};
  // Apart from the originals, of which one may follow from another.
  std::vector<Output> own;
  for (int input = 0; input < 5; ++input) own.push_back(identity(c.input(input)));
  const Output &dy = own[0], &x = own[1];
  const Axes pixels{0, 1, 2};
  const Output centred = x - (training ? reduce_mean(x, pixels) : own[3]);
  const Output inverse =
      rsqrt((training ? reduce_mean(square(centred), pixels) : own[4]) + c.node.attrs().get("epsilon", 1e-4));
  const Output standard = centred * inverse;
  const Output passed =
      training ? dy - reduce_mean(dy, pixels) - standard * reduce_mean(dy * standard, pixels) : dy;
  return backpropagate(
      {passed * (own[2] * inverse), reduce_sum(dy * standard, pixels), reduce_sum(dy, pixels)},
      {c.gradient(0), c.gradient(1), c.gradient(2)}, {own[c.wanted]})[0];
}

void check_arguments(std::string_view function, const Output& x, std::initializer_list<Output> vectors,
                     NormOptions options) {
  if (!(options.epsilon >= 0)) fail("{}: epsilon must be 0 or more, not {}", function, options.epsilon);
  require_least_rank(x.shape(), 1, fmt::format("{}: the input", function));
  for (const Output& vector : vectors) {
    if (!vector.shape().is_compatible_with({x.shape()[-1]})) {
      fail("{}: '{}' {} does not fit the last axis of {}; give it one number for each place of that axis",
           function, vector.name(), vector.shape(), x.shape());
    }
  }
}

}  // namespace

Family normalization_ops() {
  static constexpr OpDef ops[] = {
      {.type = "FusedBatchNormV3",
       .inputs = "T:float, U:float, U, U, U",
       .infer = infer_batch_norm,
       .prepare = prepare_batch_norm,
       .gradient = batch_norm_gradient},
      {.type = "FusedBatchNormGradV3",
       .inputs = "T:float, T, U:float, U, U, shape U",
       .infer = infer_batch_norm_gradient,
       .prepare = prepare_batch_norm_gradient,
       .gradient = batch_norm_second_gradient},
  };
  return ops;
}

BatchNormResult batch_norm(const Output& x, const Output& scale, const Output& offset, NormOptions options,
                           std::string_view name) {
  const Graph graph = x.graph();
  check_arguments("batch_norm", x, {scale, offset}, options);
  BatchNormResult result;
  result.output = compose(graph, name, "batch_norm", [&] {
    // TensorFlow's fused op has no float64.
    if (x.dtype() != DType::float32) {
      const auto [mean, variance] = moments(x, first_axes(known_rank(x) - 1));
      const Output count = cast(element_count(x), x.dtype()) / cast(dim(x, -1), x.dtype());
      result = {{}, stop_gradient(mean), stop_gradient(variance * (count / maximum(count - 1, 1)))};
      return batch_norm_with(x, scale, offset, mean, variance, options);
    }
    const bool is_images = x.shape().rank() == 4;
    const Output none = constant(graph, Tensor(x.dtype(), {0}));
    const Node node = make_node(
        "FusedBatchNormV3", {is_images ? x : reshape(x, {-1, 1, 1, dim(x, -1)}), scale, offset, none, none},
        {{"epsilon", double{static_cast<float>(options.epsilon)}}, {"is_training", true}});
    result = {{}, node.output(1), node.output(2)};
    return is_images ? node.output() : reshape(node.output(), shape_of(x));
  });
  return result;
}

Output batch_norm_with(const Output& x, const Output& scale, const Output& offset, const Output& mean,
                       const Output& variance, NormOptions options, std::string_view name) {
  check_arguments("batch_norm_with", x, {scale, offset, mean, variance}, options);
  return compose(x.graph(), name, "batch_norm", [&] {
    const Output factor = scale * rsqrt(variance + options.epsilon);
    return (x - mean) * factor + offset;
  });
}

Output layer_norm(const Output& x, const Output& scale, const Output& offset, NormOptions options,
                  std::string_view name) {
  check_arguments("layer_norm", x, {scale, offset}, options);
  return compose(x.graph(), name, "layer_norm", [&] {
    const Output centred = x - reduce_mean(x, -1, {.keep_dims = true});
    const Output variance = reduce_mean(square(centred), -1, {.keep_dims = true});
    return centred * rsqrt(variance + options.epsilon) * scale + offset;
  });
}

}  // namespace gradweave
