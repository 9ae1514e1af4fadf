// Goes on with the training in `stored/logdir`, which 0.1.0 stopped in the middle of its second epoch.
//
//   resume SCRATCH STORED         checks against what 0.1.0 computed
//   resume SCRATCH STORED write   is how 0.1.0 wrote that
#include "expect.h"

namespace {

namespace fs = std::filesystem;

/// Five tokens in each row. The class is whether the first is larger than the last.
gw::Dataset sequences(uint64_t seed) {
  gw::Random random(seed);
  std::vector<int32_t> tokens, labels;
  for (int row = 0; row < 40; ++row) {
    for (int place = 0; place < 5; ++place) tokens.push_back(static_cast<int32_t>(random.below(7)));
    labels.push_back(tokens.end()[-5] > tokens.back());
  }
  return {{"tokens", gw::Tensor::of({40, 5}, tokens)}, {"labels", gw::Tensor::of({40}, labels)}};
}

gw::Model make_model() {
  gw::Sequential model({5},
                       {gw::Embedding(7, 4), gw::LSTM(4, {.return_sequences = true}), gw::LayerNorm(),
                        gw::MultiHeadAttention(2, 2, {.causal = true}), gw::Dropout(0.2), gw::Flatten(),
                        gw::BatchNorm({.momentum = 0.5}), gw::Dense(2, {.activation = gw::softmax})},
                       {.seed = 7, .input_dtype = gw::DType::int32});
  const gw::Output rate = gw::cosine_decay(model.global_step(), {.rate = 0.01, .steps = 30});
  // With the default epsilon, gradients that are nothing but rounding would move their weights.
  model.compile(gw::Adam({.learning_rate = rate, .epsilon = 1e-3}),
                gw::loss::sparse_categorical_cross_entropy(), {gw::metric::accuracy()});
  return model;
}

/// The loss of each step that it takes, and then of each epoch.
gw::Tensor train(const fs::path& logdir, int64_t steps) {
  std::vector<double> losses;
  const gw::History history =
      make_model().fit(sequences(1), {.epochs = 3,
                                      .batch_size = 8,
                                      .validation = sequences(2),
                                      .logdir = logdir,
                                      .hparams = {{"units", 4}},
                                      .keep_best = true,
                                      .steps = steps,
                                      .verbose = false,
                                      .on_step = [&](gw::FitStatus& now) { losses.push_back(now.loss); }});
  for (const gw::Scores& scores : history.epochs) losses.push_back(scores.at("loss"));
  return gw::Tensor::of({losses.size()}, losses);
}

}  // namespace

int main(int argc, char** argv) {
  const fs::path scratch = argv[1], stored = argv[2];
  const bool writes = argc > 3;
  if (writes) train(stored / "logdir", 7);
  fs::remove_all(scratch);
  fs::copy(stored / "logdir", scratch, fs::copy_options::recursive);

  gw::Model model = make_model();
  model.load_weights(scratch);
  const gw::Tensor tokens = sequences(2).column("tokens"), predictions = model.predict(tokens);
  const gw::Graph graph = gw::import_graph(scratch / "model.ckpt-7.meta");
  gw::Session imported(graph);
  gw::restore(imported, gw::Checkpoint(scratch));
  const gw::Tensor losses = train(scratch, 0);
  if (writes) {
    gw::write_npy(stored / "predictions.npy", predictions);
    gw::write_npy(stored / "losses.npy", losses);
  }

  const std::vector<double> expected = gw::read_npy(stored / "predictions.npy").to_vector<double>();
  EXPECT(near(predictions, expected));
  EXPECT(near(imported.run({{graph.tensor("input"), tokens}}, graph.tensor("output")), expected));
  EXPECT(losses.size() == 8 + 3 && near(losses, gw::read_npy(stored / "losses.npy").to_vector<double>()));
  int curves = 0;
  for (const gw::summary::Run& run : gw::summary::read_runs(scratch)) {
    if (run.name == "train" || run.name == "validation") curves += run.series.at("loss").points.size() == 3;
  }
  EXPECT(curves == 2);
}
