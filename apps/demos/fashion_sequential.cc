// Fashion-MNIST with Sequential and fit, in one process or under mpirun. The graph that they build is an
// ordinary one: --list-tensors shows it.
#include <fmt/core.h>

#include "support/demo.h"

namespace gw = gradweave;

static void list_tensors(const gw::Model& model, const std::string& scope) {
  const std::vector<gw::Output> tensors = model.training_tensors(scope);
  if (tensors.empty()) throw gw::Error("the training graph has no scope '" + scope + "'");
  for (const gw::Output& tensor : tensors) {
    fmt::print("{:70} {:16} {}\n", tensor.name(), gw::to_string(tensor.shape()),
               gw::to_string(tensor.dtype()));
  }
}

static void train(const gw::apps::Flags& flags) {
  const gw::ImageSet fashion = gw::apps::load_images(flags, "fashion-mnist");

  gw::Sequential model(fashion.image_shape,
                       {gw::Flatten(), gw::Dense(32, {.activation = gw::relu}), gw::Dropout(0.2),
                        gw::Dense(fashion.classes, {.activation = gw::softmax})},
                       {.seed = flags.seed, .session = {.threads = flags.threads}});
  // The rate falls to a tenth in five epochs of 938 steps, so that the weights settle.
  const gw::Output rate = gw::cosine_decay(
      model.global_step(),
      {.rate = flags.learning_rate, .steps = 5 * 938, .final_rate = flags.learning_rate / 10});
  model.compile(gw::data_parallel(gw::Adam({.learning_rate = rate}), flags.world),
                gw::loss::sparse_categorical_cross_entropy(), {gw::metric::accuracy()});
  const bool prints = flags.world.rank() == 0;
  if (flags.list_tensors && prints) list_tensors(model, *flags.list_tensors);
  if (flags.list_tensors) return;
  if (prints) fmt::print(stderr, "{}", model.summary());

  const std::filesystem::path logdir = gw::apps::open_log_folder(flags);
  const gw::apps::StopSignal signal(flags.world);
  gw::Profile profile;
  model.fit(fashion.train, {
                               .epochs = flags.epochs > 0 ? flags.epochs : INT64_MAX,
                               .batch_size = flags.batch_size,
                               .validation = fashion.test,
                               .logdir = logdir,
                               .checkpoint_every = flags.checkpoint_every,
                               .hparams = gw::apps::hparams(flags),
                               .steps = flags.steps,
                               .shuffle = flags.shuffle,
                               .on_step = [&](gw::FitStatus& status) { status.stop = signal.has_arrived(); },
                               .on_epoch =
                                   [&](gw::FitStatus& status) {
                                     if (prints)
                                       gw::apps::print_epoch(status.epoch, status.scores.at("loss"));
                                   },
                               .profile = flags.profile ? &profile : nullptr,
                           });
  signal.leave_if_arrived(logdir);
  const double accuracy = model.evaluate(fashion.test).at("accuracy");
  if (!prints) return;
  if (flags.profile) fmt::print(stderr, "{}", profile.table());
  gw::apps::print_accuracy(accuracy);
}

int main(int argc, char** argv) {
  const gw::apps::Demo demo{.name = "fashion_sequential",
                            .about = "Trains a Sequential model on Fashion-MNIST.",
                            .defaults = {.epochs = 5, .batch_size = 64, .learning_rate = 3e-3},
                            .lists_tensors = true,
                            .join = gw::apps::join_ranks};
  return gw::apps::run_demo(argc, argv, demo, train);
}
