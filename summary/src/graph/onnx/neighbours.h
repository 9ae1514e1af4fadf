#pragma once

#include <algorithm>
#include <filesystem>

#include "core/fail.h"

namespace gradweave {

/// The file that another one, which lies in `folder`, names. It must lie below that folder, also once links
/// are followed, so that a stranger's model cannot read the user's other files.
inline std::filesystem::path file_below(const std::filesystem::path& folder, const std::string& name) {
  std::error_code problem;
  const std::filesystem::path root = std::filesystem::canonical(folder.empty() ? "." : folder, problem);
  std::filesystem::path file = problem ? root : std::filesystem::weakly_canonical(root / name, problem);
  if (problem) fail("cannot find '{}' in '{}': {}", name, folder.string(), problem.message());
  if (name.find('\0') != std::string::npos || std::ranges::mismatch(root, file).in1 != root.end())
    fail("'{}' leads out of the folder '{}'; copy the file into it", name, root.string());
  return file;
}

}  // namespace gradweave
