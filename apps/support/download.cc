#include "support/download.h"

#include <fmt/core.h>
#include <gradweave/core/error.h>

#include <array>

#include "support/remote_file.h"

namespace gradweave::apps {
namespace {

namespace fs = std::filesystem;

struct FileFacts {
  std::string_view name;
  int64_t unpacked_size;
};

/// Both sets have the same names and sizes.
constexpr std::array<FileFacts, 4> files{{{"train-labels-idx1-ubyte.gz", 60008},
                                          {"t10k-labels-idx1-ubyte.gz", 10008},
                                          {"t10k-images-idx3-ubyte.gz", 7840016},
                                          {"train-images-idx3-ubyte.gz", 47040016}}};

struct KnownSet {
  std::string_view name;
  std::array<std::string_view, 2> sources;
  std::array<std::string_view, files.size()> md5;
};

constexpr KnownSet known_sets[] = {
    {"mnist",
     {"https://storage.googleapis.com/cvdf-datasets/mnist", "https://ossci-datasets.s3.amazonaws.com/mnist"},
     {"a25bea736e30d166cdddb491f175f624", "27ae3e4e09519cfbb04c329615203637",
      "2646ac647ad5339dbf082846283269ea", "6bbc9ace898e44ae57da46a324031adb"}},
    {"fashion-mnist",
     {"https://storage.googleapis.com/tensorflow/tf-keras-datasets",
      "https://raw.githubusercontent.com/zalandoresearch/fashion-mnist/master/data/fashion"},
     {"9018921c3c673c538a1fc5bad174d6f9", "15d484375f8d13e6eb1aabb0c3f46965",
      "8181f5470baa50b63fa0f6fddb340f0a", "f4a8712d7a061bf5bd6d2ca38dc4d50a"}},
};

const KnownSet& known_set(std::string_view name) {
  for (const KnownSet& set : known_sets) {
    if (set.name == name) return set;
  }
  throw Error(fmt::format("there is no data set '{}'; choose mnist or fashion-mnist", name));
}

std::vector<std::string> sources_of(const KnownSet& set) {
  std::string mirror = environment("GRADWEAVE_MIRROR");
  if (mirror.empty()) return {set.sources.begin(), set.sources.end()};
  if (mirror.ends_with('/')) mirror.pop_back();
  return {mirror, fmt::format("{}/{}", mirror, set.name)};
}

void fetch_file(const KnownSet& set, size_t index, const fs::path& folder) {
  const RemoteFile file{files[index].name, files[index].unpacked_size, set.md5[index]};
  const fs::path target = folder / file.name;
  if (is_intact(target, file)) return;
  const std::string offline = environment("GRADWEAVE_OFFLINE");
  if (!offline.empty() && offline != "0") {
    throw Error(
        fmt::format("'{}' is missing or damaged, and GRADWEAVE_OFFLINE forbids a download", target.string()));
  }
  fmt::print(stderr, "Downloading {} of {}\n", file.name, set.name);
  download_into(folder, file, sources_of(set));
}

}  // namespace

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value ? value : "";
}

std::vector<std::string> data_set_names() {
  std::vector<std::string> names;
  for (const KnownSet& set : known_sets) names.emplace_back(set.name);
  return names;
}

fs::path cache_folder(std::string_view name) {
  const fs::path cache = environment("XDG_CACHE_HOME"), home = environment("HOME");
  if (cache.empty() && home.empty()) throw Error("there is no cache folder: set HOME or XDG_CACHE_HOME");
  return (cache.empty() ? home / ".cache" : cache) / "gradweave" / name;
}

fs::path fetch_data_set(std::string_view name) {
  const KnownSet& set = known_set(name);
  fs::path folder = cache_folder(name);
  for (size_t index = 0; index < files.size(); ++index) fetch_file(set, index, folder);
  return folder;
}

}  // namespace gradweave::apps
