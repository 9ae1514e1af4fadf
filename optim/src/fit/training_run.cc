#include "optim/training_run.h"

#include "core/fail.h"

namespace gradweave {

TrainingRun::TrainingRun(const Session& session, TrainingRunOptions options)
    : session_(session), options_(std::move(options)) {
  if (options_.folder.empty() || options_.world.rank() != 0) return;
  lock_ = FolderLock::acquire(options_.folder);
  if (!lock_)
    fail("another training is using '{}' right now; give each a log directory of its own",
         options_.folder.string());
  saver_.emplace(session, options_.folder, options_.saver);
}

Progress TrainingRun::start(Progress fresh) {
  std::optional<Progress> saved = saver_ && options_.resume ? saver_->resume() : std::nullopt;
  if (saved) {
    if (options_.verbose) fmt::print(stderr, "Resuming after step {}\n", saved->step);
    saved->numbers.merge(fresh.numbers);
    saved->tensors.merge(fresh.tensors);
  }
  Progress progress = options_.world.broadcast(session_, saved ? *saved : fresh);
  first_step_ = progress.step + 1;
  return progress;
}

summary::Writer TrainingRun::open_writer(const std::filesystem::path& subfolder) {
  return writers_.emplace_back(
      options_.folder / subfolder,
      summary::WriterOptions{.first_step = options_.resume ? std::optional(first_step_) : std::nullopt});
}

bool TrainingRun::is_checkpoint_due(int64_t step) const {
  return options_.checkpoint_every > 0 && step % options_.checkpoint_every == 0;
}

void TrainingRun::save(const Progress& progress) {
  if (saver_) saver_->save(progress, writers_);
}

}  // namespace gradweave
