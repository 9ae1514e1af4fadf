#pragma once

#include "support/flags.h"

namespace gradweave::apps {

/// --logdir, or else a new folder in runs/. Says how to open TensorBoard on it. Without --resume, a folder
/// that holds an earlier run's checkpoints is an error, since they would be overwritten. Other ranks
/// than 0 touch no folder, and must not use the result.
std::filesystem::path open_log_folder(const Flags& flags);

/// The path as it has to be typed into a shell.
std::string shell_word(const std::filesystem::path& path);

}  // namespace gradweave::apps
