#pragma once

#include "support/flags.h"

namespace gradweave::apps {

/// --logdir, or else a new folder in runs/. Says how to open TensorBoard on it. Without --resume, a folder
/// that holds an earlier run's checkpoints is an error, since they would be overwritten.
std::filesystem::path open_log_folder(const Flags& flags);

/// The path as it has to be typed into a shell.
std::string shell_word(const std::filesystem::path& path);

}  // namespace gradweave::apps
