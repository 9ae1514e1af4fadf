// Layers, optimizers, schedules and models, those of one's own too.
#include "expect.h"

namespace {

class Gain : public gw::Layer {
 public:
  explicit Gain(std::string_view name = {}) : Layer("gain", name) {}
  gw::Output apply(const gw::Output& x) const override {
    const gw::Output scaled = x * weight("gain", {}, gw::init::ones());
    return is_training() ? gw::identity(scaled) : scaled;
  }
};

class SignDescent : public gw::Optimizer {
 protected:
  std::string_view name() const override { return "SignDescent"; }
  std::vector<gw::Node> build_updates(const std::vector<gw::Gradient>& gradients) const override {
    std::vector<gw::Node> updates{gw::assign_add(make_scalar(gradients[0].variable, "turns", 0), 1).node()};
    for (const auto& [variable, value] : gradients) {
      updates.push_back(gw::assign_sub(variable, gw::assign(make_slot(variable), gw::sign(value))).node());
    }
    return updates;
  }
};

/// Where one step down the slope 4 takes a weight of 1.
gw::Tensor after_a_step(const gw::Optimizer& optimizer, const gw::MinimizeOptions& options = {}) {
  const gw::Graph g;
  const gw::Variable w = gw::variable(g, "w", {}, gw::init::ones());
  gw::Session session(g);
  session.run(optimizer.apply_gradients(optimizer.compute_gradients(4 * w), options));
  return session.value(w);
}

void use_optimizers() {
  EXPECT(near(after_a_step(gw::SGD({0.1, 0.5, true})), {0.4}));
  EXPECT(near(after_a_step(gw::SGD({.learning_rate = 0.1}), {.clip_value = 2, .clip_norm = 1}), {0.9}));
  EXPECT(near(after_a_step(gw::data_parallel(gw::Adam({0.1, 0.9, 0.999, 1e-8}), gw::World())), {0.9}));
  EXPECT(near(after_a_step(gw::AdamW({.learning_rate = 0.1, .weight_decay = 1})), {0.8}));
  EXPECT(near(after_a_step(gw::RMSProp({.learning_rate = 0.1, .rho = 0.75})), {0.8}));
  EXPECT(near(after_a_step(gw::Adagrad({.learning_rate = 0.1, .initial_accumulator = 9})), {0.92}));
  EXPECT(near(after_a_step(SignDescent()), {0}));

  const gw::Graph g;
  const gw::Variable step = gw::global_step(g);
  gw::Session session(g);
  session.set_value(step, gw::Tensor::scalar(int64_t{15}));
  EXPECT(near(session.run(gw::step_decay(step, {1, 10, 0.5})), {0.5}));
  EXPECT(near(session.run(gw::exponential_decay(step, {.rate = 1, .steps = 5, .factor = 0.5})), {0.125}));
  EXPECT(near(session.run(gw::cosine_decay(step, {1, 20, 0, 5})), {0.5}));
  EXPECT(near(session.run(gw::warm_up(step, 30, 0.2)), {0.1}));
  const gw::World world;
  EXPECT(world.rank() == 0 && world.size() == 1 && world.sum(3) == 3 && world.shard().count == 1);
  EXPECT(world.broadcast(session, {.step = 4}).step == 4);
}

/// Pictures of 4x4 pixels, in which the class is the brighter half.
gw::Dataset halves() {
  gw::Random random(1);
  std::vector<float> pixels;
  std::vector<int32_t> labels;
  for (int row = 0; row < 64; ++row) {
    labels.push_back(row % 2);
    for (int pixel = 0; pixel < 16; ++pixel)
      pixels.push_back(static_cast<float>((pixel / 8 == row % 2) + 0.1 * random.normal()));
  }
  return {{"x", gw::Tensor::of({64, 4, 4, 1}, pixels)}, {"y", gw::Tensor::of({64}, labels)}};
}

void use_a_sequential_model(const std::filesystem::path& folder) {
  const gw::Conv2D first(4, 3, {.padding = gw::Padding::same, .activation = gw::relu}, "first");
  gw::Sequential model({4, 4, 1},
                       {first, gw::BatchNorm({0.5, 1e-3}), gw::MaxPool2D(), gw::AvgPool2D({.window = {1, 2}}),
                        gw::Flatten(), Gain(), gw::Reshape({1, gw::any}), gw::GlobalAvgPool(),
                        gw::LayerNorm(), gw::Dropout(0.1), gw::Chain({gw::Dense(8), gw::tanh}, "head"),
                        [](const gw::Output& x) { return 2 * x; }, gw::Dense(2, {gw::softmax})},
                       {.seed = 2});
  model.compile(gw::Adam({.learning_rate = 0.01}), gw::loss::sparse_categorical_cross_entropy(),
                {gw::metric::accuracy()});
  int64_t steps = 0, epochs = 0;
  const gw::History history =
      model.fit(halves(), {.epochs = 10,
                           .batch_size = 16,
                           .validation = halves(),
                           .logdir = folder / "fit",
                           .checkpoint_every = 3,
                           .hparams = {{"rate", 0.01}},
                           .monitor = "val_loss",
                           .patience = 10,
                           .keep_best = true,
                           .prefetch = 1,
                           .verbose = false,
                           .on_step = [&](gw::FitStatus& now) { steps = now.step; },
                           .on_epoch = [&](gw::FitStatus& now) { epochs = now.epoch; }});
  EXPECT(steps == 40 && epochs == 10 && history.epochs.at(history.best_epoch).at("val_accuracy") == 1);
  EXPECT(model.evaluate(halves(), 7).at("accuracy") == 1);
  EXPECT(first.variable("kernel").key() == "sequential/first/kernel" && !model.summary().empty());
  EXPECT(model.inputs().size() == 1 && !model.training_tensors("sequential/head").empty());

  const gw::Tensor images = halves().column("x"), answers = model.predict(images);
  const gw::Graph frozen = model.freeze();
  EXPECT(near(gw::Session(frozen).run({{frozen.tensor("input"), images}}, frozen.tensor("output")),
              answers.to_vector<double>()));
  const std::filesystem::path saved = model.save_weights(folder / "weights");
  first.set_trainable(false);
  model.compile(gw::SGD(), gw::loss::categorical_cross_entropy());
  model.fit(halves().one_hot("y", 2), {.verbose = false});
  EXPECT(model.load_weights(saved).skipped.empty());
  EXPECT(near(model.predict(halves()), answers.to_vector<double>()));
}

void use_a_model_of_two_inputs() {
  const gw::Graph g;
  gw::Model model = gw::Model::from_inputs(
      {gw::placeholder(g, "left", {gw::any, 1}), gw::placeholder(g, "right", {gw::any, 1})},
      [](const std::vector<gw::Output>& inputs) { return Gain()(inputs[0] - inputs[1]); });
  const auto column = [](float value) { return gw::Tensor::of<float>({1}, {value}); };
  const gw::Dataset data{{"a", column(5)}, {"b", column(2)}, {"y", column(1)}};
  const gw::Measure cubed = [](const gw::Output& guess, const gw::Output& truth) {
    return gw::pow(guess - truth, 3);
  };
  for (const auto& [loss, value] : {std::pair{gw::loss::mean_squared_error(), 4.0},
                                    {gw::loss::mean_absolute_error(), 2},
                                    {gw::loss::huber(1), 1.5},
                                    {gw::loss::binary_cross_entropy(), std::log1p(std::exp(-3))},
                                    {gw::Loss{cubed, false}, 8}}) {
    model.compile(
        gw::SGD(), loss,
        {gw::metric::binary_accuracy(), gw::metric::mean_absolute_error(), {"cubed", cubed, false}});
    const gw::Scores scores = model.evaluate(data);
    EXPECT(std::abs(scores.at("loss") - value) < 1e-5 && std::abs(scores.at("cubed") - 8) < 1e-5);
    EXPECT(scores.at("binary_accuracy") == 1 && scores.at("mean_absolute_error") == 2);
  }
}

}  // namespace

int main(int, char** argv) {
  std::filesystem::remove_all(argv[1]);
  use_optimizers();
  use_a_sequential_model(argv[1]);
  use_a_model_of_two_inputs();
}
