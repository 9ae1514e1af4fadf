// From a folder of pictures to an ONNX model: trains a small network, or gives one that is trained a new
// head.
#include <fmt/core.h>

#include <numeric>

#include "core/file.h"
#include "support/demo.h"
#include "support/fine_tuning.h"
#include "support/mistakes.h"

namespace gw = gradweave;

constexpr int64_t default_epochs = 12, default_size = 48;

static std::vector<gw::AnyLayer> network(const std::optional<gw::apps::Backbone>& backbone, int64_t size,
                                         int64_t classes) {
  std::vector<gw::AnyLayer> layers{gw::RandomCrop(size, {.padding = size / 16}),
                                   gw::RandomColorJitter({.brightness = 0.1, .contrast = 0.1})};
  if (backbone) {
    layers.emplace_back(*backbone);
    // The head starts at 0, so it sends no noise into the backbone, and learns at twenty times its rate.
    layers.emplace_back([](const gw::Output& features) { return features * 20; });
    layers.emplace_back(gw::Dense(classes, {.activation = gw::softmax, .initializer = gw::init::zeros()}));
    return layers;
  }
  int64_t filters = 16;
  do {
    layers.insert(layers.end(), {gw::Conv2D(filters, 3, {.bias = false}), gw::BatchNorm({.momentum = 0.9}),
                                 gw::MaxPool2D(), gw::relu});
    size = (size + 1) / 2;
    filters = std::min<int64_t>(2 * filters, 128);
  } while (size > 4);
  layers.insert(layers.end(),
                {gw::Flatten(), gw::Dropout(0.3), gw::Dense(classes, {.activation = gw::softmax})});
  return layers;
}

static void train(const gw::apps::Flags& flags) {
  std::optional<gw::apps::Backbone> backbone;
  if (flags.pictures->from) backbone.emplace(*flags.pictures);
  int64_t size = flags.pictures->size;
  if (size == 0) size = backbone && backbone->size() > 0 ? backbone->size() : default_size;

  const gw::PictureSet pictures = gw::read_picture_folder(
      *flags.data, {.height = size, .width = size, .skip_broken = true, .threads = flags.threads});
  const int64_t classes = std::ssize(pictures.classes), count = pictures.data.size();
  if (classes < 2 || count < 5) {
    throw gw::Error(fmt::format("'{}' needs at least 2 classes and 5 pictures, but has {} and {}",
                                flags.data->string(), classes, count));
  }
  const auto [kept, held_out] = pictures.data.split(0.2, flags.seed);
  fmt::print(stderr, "{} pictures in {} classes, of which {} are held out\n", count, classes,
             held_out.size());

  gw::Sequential model(pictures.image_shape, network(backbone, size, classes),
                       {.seed = flags.seed, .session = {.threads = flags.threads}});
  // The schedule does not follow --epochs, so that a run can be resumed with more of them.
  const double top = flags.learning_rate / (backbone ? 20 : 1);
  const int64_t epoch_steps = (kept.size() - 1) / flags.batch_size + 1;
  const gw::Output rate = gw::cosine_decay(
      model.global_step(), {.rate = top, .steps = default_epochs * epoch_steps, .final_rate = top / 30});
  model.compile(gw::Adam({.learning_rate = rate}), gw::loss::sparse_categorical_cross_entropy(),
                {gw::metric::accuracy()});

  const std::filesystem::path logdir = gw::apps::open_log_folder(flags);
  gw::summary::HParams hparams = gw::apps::hparams(flags);
  hparams.insert({{"size", size}, {"from", flags.pictures->from.value_or("nothing").string()}});
  const gw::apps::StopSignal signal(flags.world);
  gw::Profile profile;
  model.fit(kept, {
                      .epochs = flags.epochs > 0 ? flags.epochs : INT64_MAX,
                      .batch_size = flags.batch_size,
                      .validation = held_out,
                      .logdir = logdir,
                      .checkpoint_every = flags.checkpoint_every,
                      .hparams = hparams,
                      .steps = flags.steps,
                      .shuffle = flags.shuffle,
                      .on_step = [&](gw::FitStatus& status) { status.stop = signal.has_arrived(); },
                      .on_epoch =
                          [](gw::FitStatus& status) {
                            gw::apps::print_epoch(status.epoch, status.scores.at("loss"));
                          },
                      .profile = flags.profile ? &profile : nullptr,
                  });
  signal.leave_if_arrived(logdir);
  if (flags.profile) fmt::print(stderr, "{}", profile.table());

  std::string labels;
  for (const std::string& name : pictures.classes) labels += name + '\n';
  gw::write_file(logdir / "labels.txt", labels);
  gw::export_graph(model.freeze(), logdir / "model.onnx");

  // The same split of the rows' numbers tells which files were held out.
  std::vector<int64_t> rows(count);
  std::iota(rows.begin(), rows.end(), 0);
  rows = gw::Dataset{{"row", gw::Tensor::of({count}, rows)}}
             .split(0.2, flags.seed)
             .held_out.column("row")
             .to_vector<int64_t>();
  gw::apps::log_mistakes(gw::summary::Writer(logdir / "validation"), pictures, rows,
                         model.predict(held_out, flags.batch_size),
                         model.session().value(model.global_step()).item<int64_t>());
  gw::apps::print_accuracy(model.evaluate(held_out, flags.batch_size).at("accuracy"));
}

int main(int argc, char** argv) {
  const gw::apps::Demo demo{.name = "image_classifier",
                            .about =
                                "Learns the classes of a folder of pictures, and leaves model.onnx and "
                                "labels.txt in its log directory.",
                            .defaults = {.epochs = default_epochs,
                                         .batch_size = 32,
                                         .learning_rate = 2e-3,
                                         .pictures = gw::apps::PictureFlags{}}};
  return gw::apps::run_demo(argc, argv, demo, train);
}
