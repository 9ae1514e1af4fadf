#pragma once

#include <gradweave/optim/world.h>

#include "core/file.h"

namespace gradweave {

struct TrainingRunOptions {
  /// Without one, nothing is logged or saved.
  std::filesystem::path folder;
  World world = {};
  /// Goes on from the folder's latest checkpoint, if it has one.
  bool resume = true;
  int64_t checkpoint_every = 0;
  SaverOptions saver = {};
  bool verbose = true;
};

/// A training's log directory, for `fit` and the demos: resuming, writers and checkpoints. All ranks make
/// one, and only rank 0 touches the folder.
class TrainingRun {
 public:
  /// Throws if another training is using the folder.
  TrainingRun(const Session& session, TrainingRunOptions options);

  /// Restores the session, and gives all ranks the variables of rank 0. Returns its progress: what was saved,
  /// and for all else what `fresh` has.
  Progress start(Progress fresh = {});

  /// Whether this process logs and saves.
  bool writes() const { return saver_.has_value(); }
  /// Logs from the step after `start`'s, and is flushed before each checkpoint. Only if `writes()`.
  summary::Writer open_writer(const std::filesystem::path& subfolder = {});
  std::vector<summary::Writer>& writers() { return writers_; }

  bool is_checkpoint_due(int64_t step) const;
  void save(const Progress& progress);

 private:
  Session session_;
  TrainingRunOptions options_;
  std::optional<FolderLock> lock_;
  std::optional<Saver> saver_;
  int64_t first_step_ = 1;
  std::vector<summary::Writer> writers_;
};

}  // namespace gradweave
