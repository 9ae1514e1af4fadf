// Reading TensorFlow's V2 checkpoints, which saver.h writes, and safetensors files.
#pragma once

#include <gradweave/core/session.h>

#include <filesystem>
#include <optional>

namespace gradweave {

namespace detail {
class CheckpointReader;
}

struct CheckpointEntry {
  std::string key;
  DType dtype = DType::unknown;
  Shape shape;
};

/// An open checkpoint, ours, TensorFlow's or in safetensors. It needs no graph. Any number of threads may
/// read at once.
class Checkpoint {
 public:
  /// `path` is a prefix such as `runs/a/model.ckpt-500`, any one of its files, or a folder for its latest.
  /// Or it is a safetensors file, the JSON index of a sharded one, or a folder with one of these.
  explicit Checkpoint(const std::filesystem::path& path);

  const std::filesystem::path& prefix() const;
  /// Sorted by key. A partitioned variable is one entry.
  const std::vector<CheckpointEntry>& entries() const;
  bool contains(std::string_view key) const;
  /// Throws if there is no such key, or if the data does not match its checksum.
  Tensor read(std::string_view key) const;

  /// For a checkpoint of TensorFlow 2, whose keys are paths through objects: each key's variable name.
  std::map<std::string, std::string> variable_names() const;

 private:
  friend class detail::CheckpointReader;
  std::shared_ptr<const detail::CheckpointReader> reader_;
};

/// The prefixes of the checkpoints in `folder`, the latest last. Empty if there is no such folder.
std::vector<std::filesystem::path> find_checkpoints(const std::filesystem::path& folder);

struct RestoreOptions {
  /// By default, all of the graph's.
  std::optional<std::vector<Variable>> variables = {};
  /// From a variable's key to the checkpoint's. A pair that ends in "/" renames a scope: {"new/", "old/"}.
  std::map<std::string, std::string> rename = {};
  /// Skips variables that the checkpoint lacks or holds in another shape or dtype, with a warning.
  bool partial = false;
  /// The checkpoint has PyTorch's layers, and the variables belong to ours. A `kernel` is then read from
  /// `weight` with its axes in our order, `gamma` from `weight`, and so on.
  bool from_pytorch = false;
};

struct RestoreReport {
  /// Keys of the graph's variables.
  std::vector<std::string> restored;
  std::vector<std::string> skipped;
};

/// Sets the session's variables, and its random counters too if that is all of them. If the checkpoint does
/// not fit or is damaged, the error names the first mismatches and nothing has changed. The variables of a
/// graph from TensorFlow get what its Saver would give them. A key that the checkpoint lacks is also looked
/// up with dots for its slashes, and half precision is widened.
RestoreReport restore(Session& session, const Checkpoint& checkpoint, const RestoreOptions& options = {});

/// Writes a safetensors file atomically.
void write_safetensors(const std::filesystem::path& path, const std::map<std::string, Tensor>& tensors);
/// The same for variables, by default all, under their keys with dots for the slashes.
void save_safetensors(Session& session, const std::filesystem::path& path,
                      const std::optional<std::vector<Variable>>& variables = {});

}  // namespace gradweave
