#pragma once

#include <filesystem>

namespace gradweave {

/// If `path` is a model in a format that we do not read, throws an error that names the format and says how
/// to convert it.
void reject_foreign_model(const std::filesystem::path& path);

}  // namespace gradweave
