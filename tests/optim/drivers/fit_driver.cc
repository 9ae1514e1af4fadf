// Fits a network with dropout, batch norm, shuffling and random augmentation, for tests/interop/test_fit.py.
//
//   fit_driver DATA.npz LOGDIR THREADS [STEP_TO_DIE_AFTER]
#include <gradweave/gradweave.h>

#include <csignal>
#include <iostream>

namespace gw = gradweave;

int main(int count, char** arguments) try {
  if (count < 4) return 2;
  const std::filesystem::path logdir = arguments[2];
  const int64_t last_step = count > 4 ? std::stoll(arguments[4]) : -1;
  const gw::ImageSet set = gw::read_images(arguments[1]);
  const gw::Dataset noisy = set.train.map([](gw::Batch& batch, gw::Random& random) {
    for (float& pixel : batch[0].values<float>()) pixel += static_cast<float>(0.1 * random.uniform());
  });

  gw::Sequential model(set.image_shape,
                       {gw::Conv2D(4, 3), gw::BatchNorm(), gw::relu, gw::MaxPool2D(), gw::Flatten(),
                        gw::Dropout(0.3), gw::Dense(set.classes, {.activation = gw::softmax})},
                       {.seed = 5, .session = {.threads = std::stoi(arguments[3])}});
  model.compile(
      gw::AdamW({.learning_rate = gw::cosine_decay(model.global_step(), {.rate = 0.01, .steps = 30})}),
      gw::loss::sparse_categorical_cross_entropy(), {gw::metric::accuracy()}, {.clip_norm = 1});
  model.fit(noisy, {.epochs = 3,
                    .batch_size = 16,
                    .validation = set.test,
                    .logdir = logdir,
                    .checkpoint_every = 4,
                    .hparams = {{"filters", 4}},
                    .prefetch = 2,
                    .on_step = [&](gw::FitStatus& status) {
                      if (status.step == last_step) std::raise(SIGKILL);
                    }});
  gw::export_graph(model.freeze(), logdir / "model.pb");
  gw::write_npy(logdir / "predictions.npy", model.predict(set.test));
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
