// What `Model::fit` takes and gives.
#pragma once

#include <gradweave/data/dataset.h>
#include <gradweave/optim/watch.h>
#include <gradweave/summary/writer.h>

namespace gradweave {

/// Scores over all rows, by name: "loss" and each metric, and with validation data "val_loss" and so on.
using Scores = std::map<std::string, double>;

struct History {
  /// One for each whole epoch, those before a resume too.
  std::vector<Scores> epochs;
  /// The index of the epoch with the best monitored score, or -1 if there is no epoch.
  int64_t best_epoch = -1;
};

/// What callbacks see.
struct FitStatus {
  /// The epoch and the step that have just run, each counted from 1.
  int64_t epoch = 0;
  int64_t step = 0;
  /// Of that step's batch.
  double loss = 0;
  /// Of the last whole epoch. Those that `on_epoch` adds are kept and logged too, and can be monitored.
  Scores scores = {};
  /// Set this to end the training. With a log directory it is saved, and can go on from here.
  bool stop = false;
};

struct FitOptions {
  /// With a log directory, `epochs` and `steps` count from the start of the training that it holds.
  int64_t epochs = 1;
  int64_t batch_size = 32;
  /// Is evaluated after each epoch.
  std::optional<Dataset> validation = {};

  /// Gets TensorBoard's runs `train` and `validation`, and a checkpoint after each epoch. If it holds a
  /// checkpoint already, training goes on from there, to the same bits as if it had never stopped.
  std::filesystem::path logdir = {};
  /// Also saves every so many steps.
  int64_t checkpoint_every = 0;
  /// For TensorBoard's HParams table.
  summary::HParams hparams = {};

  /// The score that `patience`, `keep_best` and `plateau_decay` go by. By default "val_loss", or without
  /// validation "loss".
  std::string monitor = {};
  /// Stops when this many epochs in a row were no better than the best; 0 never does.
  int64_t patience = 0;
  /// Leaves the model with the weights of its best epoch.
  bool keep_best = false;
  /// Stops after this step, also in the middle of an epoch; 0 is no limit.
  int64_t steps = 0;

  /// As in BatchOptions. The graph's seed decides the order.
  bool shuffle = true;
  int prefetch = 0;

  /// A progress bar, and a line for each epoch, on standard error.
  bool verbose = true;
  std::function<void(FitStatus&)> on_step = {};
  std::function<void(FitStatus&)> on_epoch = {};
  /// Receives the time of each kernel of the training steps.
  Profile* profile = nullptr;
  /// Of the monitored score. It is needed for one that `on_epoch` adds.
  std::optional<bool> higher_is_better = {};

  /// Has a `Watch` warn of layers that go wrong, and log each layer's health into the run `train`.
  bool watch = false;
  int64_t watch_every = WatchOptions().every;
};

}  // namespace gradweave
