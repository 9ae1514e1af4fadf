#include "images/idx_search.h"

#include <algorithm>
#include <utility>

#include "core/fail.h"
#include "text/text.h"

namespace gradweave {
namespace {

namespace fs = std::filesystem;

constexpr int deepest_level = 3;

/// The name in lower case, with dashes for other marks and without ".gz".
std::string plain_name(const fs::path& file) {
  std::string name = lower_case(file.filename().string());
  if (name.ends_with(".gz")) name.resize(name.size() - 3);
  std::ranges::replace_if(
      name, [](char letter) { return letter == '.' || letter == '_'; }, '-');
  return name;
}

bool is_named_for(const fs::path& file, std::string_view part, std::string_view content) {
  const std::string name = plain_name(file);
  const auto has = [&](std::string_view word) {
    return name.find(fmt::format("{}-{}-idx", word, content)) != std::string::npos;
  };
  return has(part) || (part == "test" && has("t10k"));
}

/// Hidden entries are left out: macOS puts a "._name" beside each file.
std::vector<fs::path> entries_of(const std::vector<fs::path>& folders) {
  std::vector<fs::path> entries;
  for (const fs::path& folder : folders) {
    std::error_code problem;
    for (fs::directory_iterator entry(folder, problem), end; entry != end; entry.increment(problem)) {
      if (!entry->path().filename().string().starts_with('.')) entries.push_back(entry->path());
    }
  }
  std::ranges::sort(entries);
  return entries;
}

std::string list_paths(const std::vector<fs::path>& paths) {
  constexpr size_t most = 10;
  std::string list;
  for (size_t index = 0; index < std::min(paths.size(), most); ++index)
    list += "\n  " + paths[index].string();
  if (paths.size() > most) list += fmt::format("\n  and {} more", paths.size() - most);
  return list;
}

}  // namespace

fs::path find_idx_file(const fs::path& folder, std::string_view part, std::string_view content) {
  std::vector<fs::path> searched;
  std::vector<fs::path> level{folder};
  for (int depth = 0; depth <= deepest_level; ++depth) {
    searched.insert(searched.end(), level.begin(), level.end());
    std::vector<fs::path> found;
    for (const fs::path& entry : entries_of(std::exchange(level, {}))) {
      std::error_code ignored;
      if (fs::is_directory(entry, ignored)) {
        level.push_back(entry);
      } else if (is_named_for(entry, part, content)) {
        found.push_back(entry);
      }
    }
    if (found.empty()) continue;
    // A file often lies beside its packed form, and sorts before it.
    const auto is_same_file = [&](const fs::path& other) {
      return other.parent_path() == found[0].parent_path() && plain_name(other) == plain_name(found[0]);
    };
    if (std::ranges::all_of(found, is_same_file)) return found[0];
    fail("'{}' holds several sets of {} {}; name a folder with just one:{}", folder.string(), part, content,
         list_paths(found));
  }
  fail(
      "found no file named like {}-{}-idx{}-ubyte, with or without .gz, in:{}\nFor PNG and JPEG files, call "
      "read_picture_folder",
      part == "test" ? "t10k" : part, content, content == "images" ? 3 : 1, list_paths(searched));
}

}  // namespace gradweave
