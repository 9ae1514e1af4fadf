#pragma once

#include <filesystem>

namespace gradweave {

/// If `path` is a model in a format that we do not read, throws an error that names the format and says how
/// to convert it. A safetensors file counts only for a caller that needs a graph.
void reject_foreign_model(const std::filesystem::path& path, bool takes_safetensors = false);

}  // namespace gradweave
