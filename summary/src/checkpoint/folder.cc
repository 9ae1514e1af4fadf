#include "checkpoint/folder.h"

#include <set>

#include "checkpoint/bundle/bundle.h"
#include "core/fail.h"
#include "wire/bytes.h"
#include "wire/foreign.h"
#include "wire/messages.h"

namespace gradweave {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view state_file_name = "checkpoint";
/// A note goes on with names, each of which ends in a slash.
constexpr std::string_view note_heading = "unsettled checkpoints/";

bool has_index(const fs::path& prefix) {
  std::error_code ignored;
  return fs::exists(with_ending(prefix, ".index"), ignored);
}

/// The names in a folder. There are none in one that does not exist.
std::vector<std::string> names_in(const fs::path& folder) {
  std::vector<std::string> names;
  std::error_code problem;
  for (fs::directory_iterator entry(folder.empty() ? "." : folder, problem);
       !problem && entry != fs::directory_iterator(); entry.increment(problem)) {
    names.push_back(entry->path().filename().string());
  }
  if (problem && problem != std::errc::no_such_file_or_directory) {
    fail("cannot read the folder '{}': {}", folder.string(), problem.message());
  }
  return names;
}

/// "a" for "a.index", "a.meta" and "a.data-00000-of-00001", and nothing for other names.
std::optional<std::string> checkpoint_of_file(const std::string& name) {
  constexpr std::string_view data_pattern = ".data-00000-of-00000";
  const size_t dot = name.rfind('.');
  if (dot == std::string::npos) return std::nullopt;
  const std::string_view ending = std::string_view(name).substr(dot);
  const bool is_data = std::ranges::equal(ending, data_pattern, [](char letter, char wanted) {
    return wanted == '0' ? letter >= '0' && letter <= '9' : letter == wanted;
  });
  if (!is_data && ending != ".index" && ending != ".meta") return std::nullopt;
  return name.substr(0, dot);
}

/// The paths as the state file spells them, the latest last.
std::vector<std::string> read_state_file(const fs::path& folder) {
  const fs::path path = folder / state_file_name;
  std::error_code ignored;
  if (!fs::is_regular_file(path, ignored)) return {};
  proto::CheckpointState state;
  try {
    parse_text(read_file(path), state, UnknownFields::skip);
  } catch (const Error& error) {
    warn(fmt::format("'{}' is damaged ({}); going by the steps in the files' names", path.string(),
                     error.reason()));
    return {};
  }
  std::vector<std::string> paths(state.all_model_checkpoint_paths().begin(),
                                 state.all_model_checkpoint_paths().end());
  if (!state.model_checkpoint_path().empty()) paths.push_back(state.model_checkpoint_path());
  return paths;
}

/// V1 has no index, but one file under the prefix itself, or shards such as `<prefix>-00000-of-00002`.
void reject_early_checkpoint(const fs::path& prefix) {
  reject_foreign_model(prefix);
  const std::string name = prefix.filename().string(), stem = name.substr(0, name.find("-?")) + "-00000-of-";
  for (const std::string& file : names_in(prefix.parent_path())) {
    if (file.starts_with(stem)) reject_foreign_model(prefix.parent_path() / file);
  }
}

/// A folder that was copied or moved still lists the old place, so its own files go first.
fs::path locate_listed(const fs::path& folder, const std::string& listed) {
  fs::path as_written = folder / listed;
  if (fs::path(listed).is_relative() && !listed.starts_with("..") && has_index(as_written)) return as_written;
  // A name may hold a backslash, and so may a path that was written on Windows.
  for (const char* separators : {"/", "/\\"}) {
    fs::path here = folder / listed.substr(listed.find_last_of(separators) + 1);
    if (has_index(here)) return here;
  }
  return as_written;
}

}  // namespace

std::optional<int64_t> step_in_name(const std::string& name) {
  const size_t dash = name.rfind('-');
  return dash == std::string::npos ? std::nullopt : parse_integer<int64_t>(name.substr(dash + 1));
}

std::vector<fs::path> find_checkpoints(const fs::path& folder) {
  // Those that the state file does not list count as older, in the order of their steps.
  std::set<std::pair<int64_t, std::string>> present;
  for (const std::string& file : names_in(folder)) {
    if (!file.ends_with(".index")) continue;
    const std::string name = checkpoint_of_file(file).value_or("");
    if (!name.empty()) present.emplace(step_in_name(name).value_or(-1), name);
  }
  std::vector<fs::path> candidates;
  for (const auto& [step, name] : present) candidates.push_back(folder / name);
  const std::vector<std::string> listed = read_state_file(folder);
  for (const std::string& path : listed) candidates.push_back(locate_listed(folder, path));
  if (!listed.empty() && !has_index(candidates.back())) {
    reject_early_checkpoint(folder / fs::path(listed.back()).filename());
    warn(fmt::format("the latest checkpoint in '{}', '{}', is missing", folder.string(), listed.back()));
  }

  std::vector<fs::path> prefixes;
  std::set<fs::path> seen;
  for (auto prefix = candidates.rbegin(); prefix != candidates.rend(); ++prefix) {
    if (seen.insert(prefix->lexically_normal()).second && has_index(*prefix)) prefixes.push_back(*prefix);
  }
  std::ranges::reverse(prefixes);
  return prefixes;
}

fs::path resolve_prefix(const fs::path& path) {
  if (has_index(path)) return path;
  std::error_code ignored;
  const bool is_folder = fs::is_directory(path, ignored);
  const fs::path model = path.filename() == "saved_model.pb" ? path : path / "saved_model.pb";
  if (fs::exists(model, ignored)) return resolve_prefix(model.parent_path() / "variables" / "variables");
  if (is_folder || (path.filename() == state_file_name && fs::exists(path, ignored))) {
    const fs::path folder = is_folder ? path : path.parent_path();
    const std::vector<fs::path> prefixes = find_checkpoints(folder);
    if (prefixes.empty()) reject_foreign_model(folder);
    if (prefixes.empty()) fail("there is no checkpoint in the folder '{}'", folder.string());
    return prefixes.back();
  }
  const std::optional<std::string> name = checkpoint_of_file(path.filename().string());
  fs::path prefix = name ? path.parent_path() / *name : path;
  if (has_index(prefix)) return prefix;
  reject_early_checkpoint(prefix);
  fail("there is no checkpoint at '{}': '{}.index' does not exist", path.string(), prefix.string());
}

void write_state_file(const fs::path& folder, const std::vector<std::string>& names) {
  proto::CheckpointState state;
  state.set_model_checkpoint_path(names.back());
  for (const std::string& name : names) state.add_all_model_checkpoint_paths(name);
  write_file(folder / state_file_name, to_text(state));
}

void remove_checkpoint(const fs::path& folder, const std::string& name) {
  std::vector<std::string> files = names_in(folder);
  std::erase_if(files, [&](const std::string& file) { return checkpoint_of_file(file) != name; });
  // The index goes first, so that no index is ever left without its data.
  std::partition(files.begin(), files.end(),
                 [](const std::string& file) { return file.ends_with(".index"); });
  for (const std::string& file : files) {
    std::error_code problem;
    fs::remove(folder / file, problem);
    if (problem)
      return warn(fmt::format("cannot delete '{}': {}", (folder / file).string(), problem.message()));
  }
}

UnsettledCheckpoints::UnsettledCheckpoints(const fs::path& folder, const std::vector<std::string>& names)
    : note_(folder / state_file_name) {
  std::string text(note_heading);
  for (const std::string& name : names) text += name + '/';
  note_.file().append(text);
}

void clear_after_kills(const fs::path& folder) {
  constexpr uint64_t longest_note = 1 << 20;
  remove_abandoned_files(folder, [&](const InputFile& file) {
    const std::string text = file.read(0, std::min(file.size(), longest_note));
    if (!text.starts_with(note_heading)) return;
    for (size_t begin = note_heading.size(), end = 0; (end = text.find('/', begin)) != std::string::npos;
         begin = end + 1) {
      const std::string name = text.substr(begin, end - begin);
      if (!has_index(folder / name)) remove_checkpoint(folder, name);
    }
  });
}

}  // namespace gradweave
