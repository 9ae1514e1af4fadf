// The data sets that the programs know by name, and their place in the user's cache.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace gradweave::apps {

/// "mnist" and "fashion-mnist".
std::vector<std::string> data_set_names();

/// `$XDG_CACHE_HOME/gradweave/<name>`, or else the same below `~/.cache`. It may not exist yet.
std::filesystem::path cache_folder(std::string_view name);

/// Downloads the files of a set that the cache lacks or holds damaged, and returns its folder. A file appears
/// there only after its checksum has been checked. GRADWEAVE_MIRROR replaces the public sources with a URL
/// below which the files lie, directly or in `<name>/`. GRADWEAVE_OFFLINE=1 forbids any download.
std::filesystem::path fetch_data_set(std::string_view name);

/// An environment variable, or "" if it is not set.
std::string environment(const char* name);

}  // namespace gradweave::apps
