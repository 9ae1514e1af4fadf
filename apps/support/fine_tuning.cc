#include "support/fine_tuning.h"

#include <gradweave/gradweave.h>

#include <cmath>

#include "core/fail.h"

namespace gradweave::apps {
namespace {

Output only_tensor(const std::vector<NamedTensor>& tensors, std::string_view what) {
  if (tensors.size() != 1) fail("the model of --from has {} {}, and not one", tensors.size(), what);
  return tensors[0].tensor;
}

PretrainedOptions cut_for_new_head(const Graph& model, const std::string& features) {
  if (features.empty() && model.outputs().size() != 1)
    fail("the model of --from has {} outputs; name the tensor for the new head with --features",
         model.outputs().size());
  return {.output = features, .include_top = !features.empty()};
}

}  // namespace

Backbone::Backbone(PictureFlags flags, const Graph& model)
    : flags_(std::move(flags)), layers_(*flags_.from, cut_for_new_head(model, flags_.features), "backbone") {
  const Shape shape = only_tensor(model.inputs(), "inputs").shape();
  const auto counts_channels = [&](int axis) {
    return shape.rank() == 4 && (shape[axis] == 1 || shape[axis] == 3);
  };
  if (counts_channels(1) == counts_channels(3))
    fail("the model of --from takes {}, and not grey or RGB images with the channels first or last", shape);
  has_channels_first_ = counts_channels(1);
  height_ = shape[1 + has_channels_first_];
  width_ = shape[2 + has_channels_first_];
  channels_ = shape[has_channels_first_ ? 1 : 3];
  for (const std::vector<float>& numbers : {flags_.mean, flags_.stddev}) {
    if (numbers.size() != 1 && std::ssize(numbers) != channels_)
      fail("--mean and --stddev take one number, or one for each of the model's {} channels", channels_);
    if (!std::ranges::all_of(numbers, [](float number) { return std::isfinite(number); }))
      fail("--mean and --stddev take finite numbers");
  }
  if (!std::ranges::all_of(flags_.stddev, [](float number) { return number > 0; }))
    fail("--stddev takes positive numbers");
}

Output Backbone::operator()(const Output& images) const {
  const auto by_channel = [&](const std::vector<float>& numbers) {
    return constant(images.graph(), Tensor::of({numbers.size()}, numbers));
  };
  Output x = images;
  if (channels_ == 1) x = reduce_sum(x * by_channel({0.299, 0.587, 0.114}), 3, {.keep_dims = true});
  if (height_ != any && width_ != any) x = resize_images(x, {height_, width_}, {.antialias = true});
  x = x - by_channel(flags_.mean);
  x = x / by_channel(flags_.stddev);
  Output features = layers_(has_channels_first_ ? transpose(x, {0, 3, 1, 2}) : x);
  if (features.shape().rank() <= 2) return features;
  // An ONNX model's own tensors have its layout; what a convolution reads here has the channels last.
  if (features.shape().rank() == 4 && has_channels_first_ && !flags_.features.empty())
    return reduce_mean(features, {2, 3});
  return GlobalAvgPool()(features);
}

}  // namespace gradweave::apps
