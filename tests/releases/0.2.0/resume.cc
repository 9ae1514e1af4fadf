// Opens what 0.2.0 stored of a model with an encoder and a loop: a log directory in the middle of its second
// epoch, and that model as a frozen graph, as ONNX, quantised and as safetensors.
//
//   resume SCRATCH STORED         checks against what 0.2.0 computed
//   resume SCRATCH STORED write   is how 0.2.0 wrote that
#include <fstream>

#include "expect.h"

namespace {

namespace fs = std::filesystem;

gw::Dataset reviews(const fs::path& file) {
  gw::Random random(1);
  std::ofstream table(file);
  table << "text,mood\n";
  for (int row = 0; row < 40; ++row) {
    const bool is_glad = random.below(2) == 1;
    for (uint64_t words = random.below(4); words > 0; --words) table << "very ";
    table << (is_glad ? "good,glad\n" : "bad,sad\n");
  }
  table.close();
  return gw::read_csv(file, {.header = true}).dataset();
}

gw::Model make_model(const gw::Dataset& rows) {
  const gw::Encoder encoder(rows, {.targets = {"mood"}, .texts = {"text"}});
  gw::Sequential model(
      encoder,
      {gw::Embedding(std::ssize(encoder.vocabulary("text")), 4), gw::GRU(4), gw::Dropout(0.2), gw::Dense(2)},
      {.seed = 7});
  // With the default epsilon, gradients that are nothing but rounding would move their weights.
  model.compile(
      gw::Adam({.learning_rate = gw::plateau_decay(model.graph(), {.rate = 0.01}), .epsilon = 1e-3}),
      gw::loss::sparse_categorical_cross_entropy(), {gw::metric::auc()}, {.average_weights = 0.5});
  return model;
}

/// The loss of each step that it takes.
gw::Tensor train(const gw::Dataset& rows, const fs::path& logdir, int64_t steps) {
  std::vector<double> losses;
  make_model(rows).fit(rows, {.epochs = 3,
                              .batch_size = 8,
                              .logdir = logdir,
                              .steps = steps,
                              .verbose = false,
                              .on_step = [&](gw::FitStatus& now) { losses.push_back(now.loss); }});
  return gw::Tensor::of({losses.size()}, losses);
}

void write(const gw::Dataset& rows, const fs::path& stored) {
  train(rows, stored / "logdir", 7);
  gw::Model model = make_model(rows);
  model.load_weights(stored / "logdir");
  const gw::Graph frozen = model.freeze();
  const gw::Dataset encoded = model.encoder()(rows);
  const gw::Quantized small = gw::quantize(frozen, {{frozen.inputs()[0].tensor, encoded.column("words")}});
  gw::export_graph(frozen, stored / "model.pb");
  gw::export_graph(frozen, stored / "model.onnx");
  gw::export_graph(small.graph, stored / "int8.onnx");
  model.save_weights(stored / "model.safetensors");
  gw::write_npy(stored / "predictions.npy", model.predict(rows));
}

}  // namespace

int main(int argc, char** argv) {
  const fs::path scratch = argv[1], stored = argv[2];
  const bool writes = argc > 3;
  fs::remove_all(scratch);
  fs::create_directories(scratch);
  const gw::Dataset rows = reviews(scratch / "reviews.csv");
  if (writes) write(rows, stored);

  const std::vector<double> expected = gw::read_npy(stored / "predictions.npy").to_vector<double>();
  const auto predictions_of = [&](const char* file) {
    return gw::Model::from_frozen(gw::import_graph(stored / file)).predict(rows);
  };
  EXPECT(near(predictions_of("model.pb"), expected) && near(predictions_of("model.onnx"), expected));
  EXPECT(near(predictions_of("int8.onnx"), expected, 5e-3));
  gw::Model model = make_model(rows);
  model.load_weights(stored / "model.safetensors");
  EXPECT(near(model.predict(rows), expected));

  gw::Model served = gw::Model::from_frozen(gw::import_graph(stored / "int8.onnx"));
  served.compile(gw::loss::sparse_categorical_cross_entropy(), {gw::metric::accuracy()});
  EXPECT(std::abs(served.evaluate(rows).at("loss") - model.evaluate(rows).at("loss")) < 5e-3);

  const gw::Graph g;
  const gw::Pretrained layer(stored / "model.onnx", {.include_top = true});
  const gw::Output again =
      layer.call({gw::constant(g, model.encoder().without_targets(rows).column("words"))});
  EXPECT(near(gw::Session(g).run(again), expected) && !layer.variables().empty());

  fs::copy(stored / "logdir", scratch / "logdir", fs::copy_options::recursive);
  const gw::Tensor losses = train(rows, scratch / "logdir", 0);
  if (writes) gw::write_npy(stored / "losses.npy", losses);
  EXPECT(losses.size() == 8 && near(losses, gw::read_npy(stored / "losses.npy").to_vector<double>()));
}
