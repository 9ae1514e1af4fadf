#pragma once

#include <gradweave/summary/checkpoint.h>
#include <gradweave/summary/writer.h>

namespace gradweave {

/// Where a training stands.
struct Progress {
  /// The number of steps that are done.
  int64_t step = 0;
  /// Whatever else an exact resume needs, such as the place in the data: {{"epoch", 2}, {"offset", 300}}.
  std::map<std::string, int64_t> numbers = {};
  /// The same for what is not one whole number, such as the sums of a metric.
  std::map<std::string, Tensor> tensors = {};
};

struct SaverOptions {
  /// Checkpoints are called `<name>-<step>`.
  std::string name = "model.ckpt";
  /// How many of its checkpoints the saver keeps, or 0 for all. It deletes only those that it has written,
  /// and after `resume` the earlier ones of its name.
  int keep = 5;
  /// By default, all that the graph has at the time of the call.
  std::optional<std::vector<Variable>> variables = {};
  /// Also writes the graph, as `<name>-<step>.meta`.
  bool write_graph = true;
  /// Chooses the variables that `resume` restores from a checkpoint, and their keys in it, in place of
  /// `variables`. It may throw to refuse the checkpoint.
  std::function<RestoreOptions(const Checkpoint&)> restore_options = {};
};

/// Saves a session to a folder as TensorFlow V2 checkpoints, and resumes from there to the same bits:
///
///     gw::Saver saver(session, "runs/a");
///     int64_t step = saver.resume().value_or(gw::Progress{}).step;
///     gw::summary::Writer writer("runs/a", graph, {.first_step = step + 1});
///     ...
///     saver.save({.step = step}, {writer});
///
/// For one thread at a time, and one saver for each folder.
class Saver {
 public:
  Saver(Session session, std::filesystem::path folder, SaverOptions options = {});

  /// Flushes `writers`, saves the variables, the random counters and `progress`, and returns the prefix. It
  /// is atomic and synced: whenever the process or the disk gives out, the last whole checkpoint still loads.
  std::filesystem::path save(const Progress& progress, const std::vector<summary::Writer>& writers = {});

  /// Restores the latest checkpoint, or with a warning an earlier one if that is damaged. Returns nothing if
  /// the folder has none. Throws if all are damaged, or if the checkpoint does not fit the graph.
  std::optional<Progress> resume();

 private:
  Session session_;
  std::filesystem::path folder_;
  SaverOptions options_;
  /// The names of the checkpoints that `keep` counts, the latest last.
  std::vector<std::string> own_;
  /// What the state file lists.
  std::vector<std::string> listed_;
  size_t saves_since_listing_ = 0;
};

}  // namespace gradweave
