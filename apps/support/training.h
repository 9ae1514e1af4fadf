#pragma once

#include <gradweave/data.h>
#include <gradweave/summary.h>

#include "optim/training_run.h"
#include "support/flags.h"
#include "support/stop_signal.h"

namespace gradweave::apps {

struct TrainingOptions {
  /// Saves at the end of each epoch, and keeps every checkpoint.
  bool keep_epochs = false;
};

/// What surrounds a hand-written training loop: the log directory, batches, checkpoints and resuming, the
/// progress bar, Ctrl-C and the profile. Under mpirun each rank gets its shard of a batch, and only rank 0
/// may open a writer or report.
///
///     Training training(flags, session, data);
///     auto writer = training.open_writer();
///     while (training.next_step()) {
///       auto [images, labels] = training.batch();
///       training.add_cost(session.run({{x, images}, {y, labels}}, loss, train, training.run_options()));
///     }
class Training {
 public:
  /// With --resume, this restores the session. Other ranks get the variables of rank 0.
  Training(const Flags& flags, const Session& session, const Dataset& data, TrainingOptions options = {});

  /// A writer for the log directory or a folder in it, which is flushed before each checkpoint. The first one
  /// gets the graph and the flags.
  summary::Writer open_writer(const std::filesystem::path& subfolder = {});

  /// Wraps up the last step and begins the next. False at the end of training, which has then been saved.
  bool next_step();
  const Batches<>::Tensors& batch() const { return batch_; }
  RunOptions run_options() { return {.profile = flags_.profile ? &profile_ : nullptr}; }
  /// Counts towards the mean that is printed for the epoch. Throws if it is not finite.
  void add_cost(const Tensor& cost);

  /// The number of the current step, from 1, and whether it is the last of an epoch or of all.
  int64_t step() const { return progress_.step; }
  bool ends_epoch() const { return batches_.place().offset == 0; }
  bool is_last_step() const { return step() == last_step_; }
  const std::filesystem::path& folder() const { return folder_; }

  /// Prints the last line of a demo, and logs it.
  void report_accuracy(double accuracy);

 private:
  bool reports() const { return flags_.world.rank() == 0; }
  int64_t last_step() const;
  void show_progress();
  void wrap_up_step();

  Flags flags_;
  TrainingOptions options_;
  Graph graph_;
  std::filesystem::path folder_;
  TrainingRun run_;
  Progress progress_;
  Batches<> batches_;
  int64_t first_step_;
  int64_t last_step_;
  ProgressBar bar_;
  std::optional<StopSignal> stop_signal_{std::in_place, flags_.world};

  Batches<>::Tensors batch_;
  Profile profile_;
  /// The sum of this epoch's costs, and their count.
  std::array<double, 2> costs_{};
};

/// "Epoch: 0001 cost= 29.860479714" and "Accuracy: 0.9108", on standard output.
void print_epoch(int64_t epoch, double cost);
void print_accuracy(double accuracy);

}  // namespace gradweave::apps
