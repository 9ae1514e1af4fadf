// Runs a layer on the arrays "x", and perhaps "slope" and the weights "w0", "w1" and so on. It writes the
// outputs of both modes, the gradients of sum(training * slope), and the inference as model.onnx. With
// `free`, the graph knows no size but that of the last axis.
//
//   layers_driver NAME fixed|free IN.npz OUT_FOLDER
#include <gradweave/gradweave.h>

#include <iostream>

namespace gw = gradweave;

namespace {

constexpr gw::Padding valid = gw::Padding::valid;
constexpr gw::Interpolation nearest = gw::Interpolation::nearest;

/// Two places at once, then one, and then the rest.
gw::Output attend_in_pieces(const gw::Output& x) {
  const gw::MultiHeadAttention layer(2, 4, {.causal = true, .rotary = true, .max_wavelength = 100});
  gw::Output cache = layer.empty_cache(x.graph(), gw::dim(x, 0), 7);
  std::vector<gw::Output> outputs;
  for (const gw::SliceAxis& piece : {gw::SliceAxis{0, 2}, {2, 3}, {3}}) {
    const auto next = layer.attend_cached(gw::strided_slice(x, {{}, piece}), cache, *piece.begin);
    outputs.push_back(next.output);
    cache = next.cache;
  }
  return gw::concat(outputs, 1);
}

gw::AnyLayer layer_called(const std::string& name) {
  const std::map<std::string, gw::AnyLayer> layers{
      {"conv1d", gw::Conv1D(3, 4, {.strides = 2, .activation = gw::tanh})},
      {"conv1d_valid", gw::Conv1D(3, 2, {.padding = valid, .dilations = 2, .bias = false})},
      {"conv1d_causal", gw::Conv1D(3, 3, {.dilations = 2, .causal = true})},
      {"conv1d_causal_strides", gw::Conv1D(3, 3, {.strides = 2, .causal = true})},
      {"max_pool1d", gw::MaxPool1D()},
      {"avg_pool1d", gw::AvgPool1D({.window = 3, .strides = 2, .padding = valid})},
      {"global_max_pool", gw::GlobalMaxPool()},
      {"depthwise",
       gw::DepthwiseConv2D({3, 2}, {.strides = 2, .depth_multiplier = 2, .activation = gw::tanh})},
      {"depthwise_dilated", gw::DepthwiseConv2D(2, {.padding = valid, .dilations = 2, .bias = false})},
      {"separable", gw::SeparableConv2D(5, 3, {.strides = 2, .depth_multiplier = 2, .activation = gw::tanh})},
      {"transposed", gw::Conv2DTranspose(3, {3, 5}, {.strides = 2, .activation = gw::tanh})},
      {"transposed_valid", gw::Conv2DTranspose(3, {3, 2}, {.strides = {2, 3}, .padding = valid})},
      {"transposed_gaps", gw::Conv2DTranspose(3, {1, 2}, {.strides = 3})},
      {"transposed_dilated", gw::Conv2DTranspose(3, {3, 2}, {.dilations = 2, .bias = false})},
      {"up_sampling", gw::UpSampling2D({2, 3})},
      {"up_sampling_bilinear", gw::UpSampling2D({3, 2}, {.interpolation = gw::Interpolation::bilinear})},
      {"resizing", gw::Resizing({3, 11})},
      {"resizing_nearest", gw::Resizing({10, 4}, {.interpolation = nearest})},
      {"resizing_antialias", gw::Resizing({2, 11}, {.antialias = true})},
      {"group_norm", gw::GroupNorm(2)},
      {"rms_norm", gw::RMSNorm()},
      {"rotary", [](const gw::Output& x) { return gw::rotary_positions(x, 3); }},
      {"rotary_attention",
       gw::MultiHeadAttention(2, 4, {.causal = true, .rotary = true, .max_wavelength = 100})},
      {"cached_attention", attend_in_pieces},
      {"flip", gw::RandomFlip({.vertical = true})},
      {"crop", gw::RandomCrop({6, 5}, {.padding = {1, 0}})},
      {"rotation", gw::RandomRotation(0.1)},
      {"brightness", gw::RandomColorJitter({.brightness = 0.3})},
      {"contrast", gw::RandomColorJitter({.contrast = 0.3})},
      {"saturation", gw::RandomColorJitter({.saturation = 0.3})},
      {"hue", gw::RandomColorJitter({.hue = 0.1})}};
  return layers.at(name);
}

}  // namespace

int main(int count, char** arguments) try {
  if (count != 5) return 2;
  const gw::AnyLayer layer = layer_called(arguments[1]);
  const std::map<std::string, gw::Tensor> in = gw::read_npz(arguments[3]);
  const std::filesystem::path folder = arguments[4];

  const gw::Graph g;
  std::vector<int64_t> dims = in.at("x").shape().dims();
  std::fill_n(dims.begin(), arguments[2] == std::string_view("free") ? dims.size() - 1 : 1, gw::any);
  const gw::Output x = gw::placeholder(g, "x", gw::Shape(dims));
  const gw::Output training = (*layer)(x, gw::Mode::training);
  const gw::Output inference = gw::identity((*layer)(x, gw::Mode::inference), "y");
  gw::Session session(g);
  std::vector<gw::Output> sources{x};
  std::map<std::string, gw::Output> results{{"training", training}, {"inference", inference}};
  if (in.contains("slope")) {
    for (const gw::Variable& weight : layer->variables()) {
      const gw::Tensor given = in.at("w" + std::to_string(sources.size() - 1));
      session.set_value(weight, given.reshape(weight.shape()));
      sources.push_back(weight);
      std::cout << weight.key() << ' ' << weight.shape() << '\n';
    }
    for (const gw::Output& gradient :
         gw::gradients(gw::reduce_sum(training * gw::constant(g, in.at("slope"))), sources))
      results.emplace("gradient" + std::to_string(results.size() - 2), gradient);
  }
  for (const auto& [name, tensor] : results)
    gw::write_npy(folder / (name + ".npy"), session.run({{x, in.at("x")}}, tensor));
  gw::write_npy(folder / "known_shape.npy",
                gw::Tensor::of({training.shape().rank()}, training.shape().dims()));
  gw::export_graph(gw::freeze(session, {inference}), folder / "model.onnx");
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
