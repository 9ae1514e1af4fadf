#include "images/pictures/listing.h"

#include <map>
#include <set>

#include "core/fail.h"
#include "images/pictures/decoding.h"
#include "text/text.h"

namespace gradweave {
namespace {

namespace fs = std::filesystem;
using namespace std::string_view_literals;

bool is_folder(const fs::path& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

/// Sorted, and without what systems and archivers leave behind.
std::vector<fs::path> visible_entries(const fs::path& folder) {
  constexpr std::array litter{"__macosx"sv, "thumbs.db"sv, "desktop.ini"sv, "@eadir"sv, "$recycle.bin"sv};
  std::vector<fs::path> entries;
  std::error_code problem;
  for (fs::directory_iterator entry(folder, problem); !problem && entry != fs::directory_iterator();
       entry.increment(problem)) {
    const std::string name = lower_case(entry->path().filename().string());
    if (!name.starts_with('.') && std::ranges::count(litter, name) == 0) entries.push_back(entry->path());
  }
  if (problem) fail("cannot list the folder '{}': {}", folder.string(), problem.message());
  std::ranges::sort(entries, {}, [](const fs::path& path) -> const std::string& { return path.native(); });
  return entries;
}

/// Whole paths, which `excerpts` would cut before their most telling part.
std::string some_paths(const std::vector<std::string>& paths) {
  constexpr size_t most = 3;
  std::string text;
  for (size_t index = 0; index < std::min(paths.size(), most); ++index)
    text += fmt::format("{}'{}'", index > 0 ? ", " : "", paths[index]);
  return paths.size() > most ? fmt::format("{} and {} more", text, paths.size() - most) : text;
}

class PictureSearch {
 public:
  explicit PictureSearch(const fs::path& top) : open_folders_{top} {}

  /// Also in subfolders.
  std::vector<std::string> pictures_in(const fs::path& folder) {
    std::vector<std::string> found;
    walk(folder, found);
    return found;
  }

  void report() const {
    if (!others_.empty()) warn("passing over files that are no pictures: " + some_paths(others_));
  }

 private:
  void walk(const fs::path& folder, std::vector<std::string>& found) {
    open_folders_.push_back(folder);
    for (const fs::path& entry : visible_entries(folder)) {
      if (!is_folder(entry)) {
        (is_meant_as_picture(entry) ? found : others_).push_back(entry.string());
      } else if (leads_back(entry)) {
        warn(fmt::format("passing over '{}', a link to a folder that holds it", entry.string()));
      } else {
        walk(entry, found);
      }
    }
    open_folders_.pop_back();
  }

  bool leads_back(const fs::path& folder) const {
    std::error_code ignored;
    return std::ranges::any_of(open_folders_,
                               [&](const fs::path& open) { return fs::equivalent(open, folder, ignored); });
  }

  std::vector<fs::path> open_folders_;
  std::vector<std::string> others_;
};

std::vector<std::string> class_folders(const fs::path& folder) {
  std::vector<std::string> names, loose;
  for (const fs::path& entry : visible_entries(folder)) {
    if (is_folder(entry)) {
      names.push_back(entry.filename().string());
    } else if (is_meant_as_picture(entry)) {
      loose.push_back(entry.string());
    }
  }
  if (names.empty()) fail("'{}' has no subfolders; put the pictures of each class into one", folder.string());
  if (!loose.empty()) warn("passing over pictures that are in no class's subfolder: " + some_paths(loose));

  constexpr std::array parts{"train"sv, "training"sv, "test"sv,      "testing"sv,
                             "val"sv,   "valid"sv,    "validation"sv};
  const auto is_part = [&](const std::string& name) {
    return std::ranges::count(parts, lower_case(name)) > 0;
  };
  if (std::ranges::all_of(names, is_part)) {
    fail(
        "the subfolders of '{}' look like parts of a set and not like classes: {}. Read one of them, or name "
        "them as `classes`",
        folder.string(), excerpts(names));
  }
  return names;
}

/// The path below `folder`, without its ending.
std::string stem_below(const fs::path& folder, const std::string& file) {
  return fs::path(file).lexically_relative(folder).replace_extension().string();
}

}  // namespace

PictureListing list_classes(const fs::path& folder, const PictureOptions& options) {
  PictureListing listing{{}, options.classes.empty() ? class_folders(folder) : options.classes};
  if (std::set(listing.classes.begin(), listing.classes.end()).size() != listing.classes.size())
    fail("a class is named twice among {}", excerpts(listing.classes));
  PictureSearch search(folder);
  std::vector<std::string> empty;
  for (int32_t label = 0; label < std::ssize(listing.classes); ++label) {
    // A test set may lack a class of the training set.
    const fs::path subfolder = folder / listing.classes[label];
    const size_t before = listing.rows.size();
    for (std::string& file :
         is_folder(subfolder) ? search.pictures_in(subfolder) : std::vector<std::string>())
      listing.rows.push_back({std::move(file), {}, label});
    if (listing.rows.size() == before) empty.push_back(listing.classes[label]);
  }
  search.report();
  if (listing.rows.empty())
    fail("'{}' has no pictures in its subfolders {}", folder.string(), excerpts(empty));
  if (!empty.empty())
    warn(fmt::format("'{}' has no pictures of the classes {}", folder.string(), excerpts(empty)));
  return listing;
}

PictureListing list_pairs(const fs::path& pictures, const fs::path& masks, const PictureOptions& options) {
  PictureSearch search(pictures);
  std::vector<std::string> files = search.pictures_in(pictures);
  const std::vector<std::string> mask_files = search.pictures_in(masks);
  search.report();
  std::multimap<std::string, std::string> masks_by_stem;
  for (const std::string& file : mask_files) masks_by_stem.emplace(stem_below(masks, file), file);

  // The masks may lie among the pictures, or in a folder below them.
  std::set<std::string> used;
  PictureListing listing;
  std::vector<std::string> lacking;
  for (std::string& file : files) {
    std::vector<std::string> found;
    for (const char* ending : {"", "_mask"}) {
      const auto [first, last] = masks_by_stem.equal_range(stem_below(pictures, file) + ending);
      for (auto mask = first; mask != last; ++mask) {
        if (mask->second != file) found.push_back(mask->second);
      }
    }
    if (found.size() > 1) fail("'{}' has several masks: {}", file, some_paths(found));
    if (found.empty()) {
      lacking.push_back(std::move(file));
      continue;
    }
    used.insert(found[0]);
    listing.rows.push_back({std::move(file), found[0]});
  }
  std::erase_if(lacking, [&](const std::string& file) { return used.contains(file); });
  if (files.empty()) fail("'{}' holds no pictures", pictures.string());
  if (!lacking.empty()) {
    const std::string problem = fmt::format("'{}' has no mask for {}", masks.string(), some_paths(lacking));
    if (!options.skip_broken || listing.rows.empty())
      fail("{}. A mask has its picture's name, or that and '_mask'; skip_broken leaves the others out",
           problem);
    warn(problem + "; passing over them");
  }
  for (const PictureFiles& row : listing.rows) {
    if (used.contains(row.picture))
      fail("'{}' is both a picture and a mask; keep the masks in a folder of their own", row.picture);
  }
  return listing;
}

}  // namespace gradweave
