#pragma once

#include <gradweave/ops/layer.h>

#include <filesystem>

namespace gradweave {

struct PretrainedOptions {
  /// The tensor to stop at, by any name that `Graph::tensor` takes. By default, the model's only output.
  std::string output = {};
  /// The tensors that the layer's inputs stand for. By default, the model's inputs.
  std::vector<std::string> inputs = {};
  /// False stops before the last product or convolution, and so leaves out a classifier's head. Images that
  /// come out there have their channels last.
  bool include_top = true;
};

/// An ONNX model, a SavedModel or a frozen graph, or its part up to one tensor, as a layer whose weights are
/// variables:
///
///     const gw::Pretrained backbone("resnet.onnx", {.include_top = false});
///     const auto channels_first = [](gw::Output x) { return gw::transpose(x, {0, 3, 1, 2}); };
///     gw::Sequential model({224, 224, 3}, {channels_first, backbone, gw::Dense(5)});
///
/// It computes the same in training and in inference, so batch norms keep their statistics.
class Pretrained : public Layer {
 public:
  explicit Pretrained(const std::filesystem::path& model, const PretrainedOptions& options = {},
                      std::string_view name = {});
  explicit Pretrained(const Graph& frozen, const PretrainedOptions& options = {}, std::string_view name = {});

  /// For a model with several inputs, in their order.
  Output call(const std::vector<Output>& inputs) const;

 protected:
  Output apply(const Output& x) const override { return copy_onto({x}); }

 private:
  Output copy_onto(const std::vector<Output>& inputs) const;

  std::vector<Output> inputs_;
  Output output_;
  std::vector<bool> is_weight_;
};

}  // namespace gradweave
