// The checkpoints of one folder: their names, and the state file `checkpoint` that puts them in order.
#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include "core/file.h"

namespace gradweave {

/// The prefix that a prefix, one of its files or a folder stands for. Throws if there is no checkpoint.
std::filesystem::path resolve_prefix(const std::filesystem::path& path);

/// The 500 of "model.ckpt-500".
std::optional<int64_t> step_in_name(const std::string& name);

/// Lists `names`, the latest last.
void write_state_file(const std::filesystem::path& folder, const std::vector<std::string>& names);

/// Deletes the files of the checkpoint `name`, which lie in `folder` itself. Warns where it cannot.
void remove_checkpoint(const std::filesystem::path& folder, const std::string& name);

/// While it lives, these checkpoints may lack their index, since they are being written or deleted.
class UnsettledCheckpoints {
 public:
  UnsettledCheckpoints(const std::filesystem::path& folder, const std::vector<std::string>& names);

 private:
  /// Is never committed, so it stays only if the process is killed.
  AtomicFile note_;
};

/// Deletes what killed processes have left: temporary files, and unsettled checkpoints that have no index.
void clear_after_kills(const std::filesystem::path& folder);

}  // namespace gradweave
