// Layers for images and sequences, objectives and metrics.
#include "expect.h"

namespace {

using Outputs = std::vector<gw::Output>;

gw::Tensor noise(const gw::Shape& shape) {
  const gw::Graph g;
  return gw::Session(g).run(gw::random_normal(g, shape));
}

void image_layers() {
  gw::Sequential model({9, 9, 3}, {gw::RandomFlip({.vertical = true}), gw::RandomRotation(0.05),
                                   gw::RandomColorJitter({.brightness = 0.1}),
                                   gw::RandomCrop(8, {.padding = 1}), gw::Resizing(4, {.antialias = true}),
                                   gw::UpSampling2D(2), gw::DepthwiseConv2D(3, {.depth_multiplier = 2}),
                                   gw::GroupNorm(2), gw::SeparableConv2D(4, 3, {.strides = 2}),
                                   gw::Conv2DTranspose(2, 2, {.strides = 2}), gw::GlobalMaxPool()});
  EXPECT(model.predict(noise({5, 9, 9, 3})).shape() == gw::Shape{5, 2});
}

void sequence_layers() {
  const gw::Graph g;
  const gw::Output x = gw::constant(g, noise({2, 6, 4}));
  const gw::Chain front(
      {gw::Conv1D(4, 3, {.causal = true}), gw::MaxPool1D(), gw::AvgPool1D({.window = 1}), gw::RMSNorm()},
      "front");
  const gw::RecurrentResult read =
      gw::GRU(3, {.bidirectional = true})
          .call(front(x), {.lengths = gw::constant(g, gw::Tensor::of<int32_t>({2}, {3, 1}))});
  const gw::Output own = gw::RNN({5}, [](const gw::Output& row, const Outputs& state) {
    return Outputs{gw::tanh(gw::Dense(5)(gw::concat({row, state[0]}, 1)))};
  })(gw::rotary_positions(x));
  const gw::MultiHeadAttention attention(2, 2, {.causal = true, .rotary = true});
  const gw::Output whole = attention(x);
  const auto [cached, cache] = attention.attend_cached(x, attention.empty_cache(g, 2, 8), 0);
  const auto [both, last, expected, found] = gw::Session(g).run(read.output, own, whole, cached);
  EXPECT(both.shape() == gw::Shape{2, 6} && read.state.size() == 2 && last.shape() == gw::Shape{2, 5});
  EXPECT(near(found, expected.to_vector<double>()));
}

void objectives() {
  const gw::Graph g;
  gw::Model model = gw::Model::with_outputs(
      {gw::placeholder(g, "x", {gw::any, 2})}, [](const Outputs& in) -> std::vector<gw::NamedTensor> {
        const gw::Output hidden = gw::penalized(gw::Dense(8, {}, "hidden"), {.l2 = 1e-4})(in[0]);
        gw::add_loss(1e-4 * gw::square(hidden));
        return {{"size", gw::Dense(1, {}, "size")(hidden)}, {"sign", gw::Dense(2, {}, "sign")(hidden)}};
      });
  const gw::Output rate = gw::plateau_decay(g, {.rate = 0.05, .patience = 5});
  model.compile_outputs(
      gw::Adam({.learning_rate = rate}),
      {{.output = "size", .loss = gw::loss::huber(), .weight = 0.5},
       {"sign",
        gw::loss::sparse_categorical_cross_entropy(
            {.from_logits = true, .label_smoothing = 0.1, .ignored_label = -1, .class_weights = {1, 2}}),
        {gw::metric::auc(), gw::metric::f1(), gw::metric::precision({.label = 1}), gw::metric::recall(),
         gw::metric::iou(), gw::metric::top_k_accuracy(1)}}},
      {.accumulate = 2, .average_weights = 0.5});
  const gw::Tensor x = noise({64, 2});
  std::vector<float> sizes;
  std::vector<int32_t> signs;
  for (int row = 0; row < 64; ++row) {
    sizes.push_back(x.values<float>()[2 * row]);
    signs.push_back(sizes.back() > 0);
  }
  const gw::Dataset data{
      {"x", x}, {"size", gw::Tensor::of({64}, sizes)}, {"sign", gw::Tensor::of({64}, signs)}};
  model.fit(data, {.epochs = 20, .batch_size = 8, .verbose = false, .watch = true});
  EXPECT(model.evaluate(data).at("sign_auc") > 0.95 && model.predict_outputs(data).size() == 2);
}

}  // namespace

int main() {
  image_layers();
  sequence_layers();
  objectives();
}
