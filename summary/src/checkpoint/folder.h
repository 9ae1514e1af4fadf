// The checkpoints of one folder: their names, and the state file `checkpoint` that puts them in order.
#pragma once

#include <filesystem>
#include <optional>
#include <vector>

namespace gradweave {

/// The prefix that a prefix, one of its files or a folder stands for. Throws if there is no checkpoint.
std::filesystem::path resolve_prefix(const std::filesystem::path& path);

/// The 500 of "model.ckpt-500".
std::optional<int64_t> step_in_name(const std::string& name);

/// Lists `names`, the latest last.
void write_state_file(const std::filesystem::path& folder, const std::vector<std::string>& names);

/// Deletes the files of the checkpoint `name`, which lie in `folder` itself. Warns where it cannot.
void remove_checkpoint(const std::filesystem::path& folder, const std::string& name);

/// Deletes the temporary files of processes that were killed as they wrote.
void remove_abandoned_files(const std::filesystem::path& folder);

}  // namespace gradweave
