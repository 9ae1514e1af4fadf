#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace gradweave::apps {

/// The size and checksum are those of the unpacked file, since mirrors pack it differently.
struct RemoteFile {
  std::string_view name;
  int64_t unpacked_size;
  std::string_view md5;
};

/// Whether the file at `path`, packed or not, has the right content.
bool is_intact(const std::filesystem::path& path, const RemoteFile& facts);

/// Tries `<source>/<name>` for each source. The file appears in `folder` whole and checked, or not at all.
void download_into(const std::filesystem::path& folder, const RemoteFile& facts,
                   const std::vector<std::string>& sources);

}  // namespace gradweave::apps
