#include "support/download.h"

#include <curl/curl.h>
#include <fmt/core.h>
#include <gradweave/data.h>
#include <unistd.h>
#include <zlib.h>

#include <fstream>
#include <random>

#include "support/md5.h"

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
  /// Of the unpacked files, since mirrors pack them differently.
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

/// Whether the file, packed or not, has this content.
bool is_intact(const fs::path& path, const FileFacts& facts, std::string_view md5) {
  const std::unique_ptr<gzFile_s, decltype(&gzclose)> file(gzopen(path.c_str(), "rb"), gzclose);
  if (!file) return false;
  Md5 digest;
  std::string block(1 << 16, '\0');
  for (int64_t size = 0; size <= facts.unpacked_size;) {
    const int count = gzread(file.get(), block.data(), block.size());
    if (count <= 0) break;
    digest.add(std::string_view(block).substr(0, count));
    size += count;
  }
  int status = Z_OK;
  gzerror(file.get(), &status);
  return status == Z_OK && digest.finish() == md5;
}

struct Transfer {
  CURL* curl;
  const FileFacts& facts;
  std::string bytes = {};
  std::optional<ProgressBar> bar = {};
  bool too_large = false;
};

size_t receive(char* data, size_t, size_t count, Transfer* transfer) {
  constexpr size_t kilobyte = 1000;
  transfer->too_large = std::ssize(transfer->bytes) > 2 * transfer->facts.unpacked_size;
  if (transfer->too_large) return 0;
  transfer->bytes.append(data, count);
  curl_off_t total = -1;
  curl_easy_getinfo(transfer->curl, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &total);
  if (total > 0 && !transfer->bar) {
    transfer->bar.emplace(std::string(transfer->facts.name), total / kilobyte,
                          ProgressBarOptions{.unit = "kB"});
  }
  if (transfer->bar) transfer->bar->show(static_cast<int64_t>(transfer->bytes.size() / kilobyte));
  return count;
}

std::string download(const std::string& url, const FileFacts& facts) {
  const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> curl(curl_easy_init(), curl_easy_cleanup);
  if (!curl) throw Error("libcurl cannot start");
  Transfer transfer{curl.get(), facts};
  std::array<char, CURL_ERROR_SIZE> reason{};
  const auto set = [&](CURLoption option, auto value) { curl_easy_setopt(curl.get(), option, value); };
  set(CURLOPT_URL, url.c_str());
  set(CURLOPT_FOLLOWLOCATION, 1L);
  set(CURLOPT_MAXREDIRS, 10L);
  set(CURLOPT_FAILONERROR, 1L);
  set(CURLOPT_CONNECTTIMEOUT, 10L);
  set(CURLOPT_LOW_SPEED_LIMIT, 1000L);
  set(CURLOPT_LOW_SPEED_TIME, 30L);
  set(CURLOPT_ERRORBUFFER, reason.data());
  set(CURLOPT_WRITEFUNCTION, receive);
  set(CURLOPT_WRITEDATA, &transfer);
  const CURLcode status = curl_easy_perform(curl.get());
  if (transfer.too_large) throw Error("it is far larger than the right file");
  if (status != CURLE_OK) throw Error(reason[0] != '\0' ? reason.data() : curl_easy_strerror(status));
  return std::move(transfer.bytes);
}

/// Puts the bytes at `target` if they are the right ones.
void install(const std::string& bytes, const fs::path& target, const FileFacts& facts, std::string_view md5) {
  const fs::path temporary = target.parent_path() / fmt::format(".download-{:08x}", std::random_device()());
  std::error_code problem;
  if (!(std::ofstream(temporary, std::ios::binary) << bytes << std::flush)) {
    problem.assign(errno, std::generic_category());
  }
  const bool intact = !problem && is_intact(temporary, facts, md5);
  if (intact) fs::rename(temporary, target, problem);
  ::unlink(temporary.c_str());
  if (problem) throw Error(fmt::format("cannot write '{}': {}", target.string(), problem.message()));
  if (intact) return;
  const bool is_page = bytes.substr(0, 1) != "\x1F" && bytes.substr(0, 20).find('<') != std::string::npos;
  throw Error(is_page ? "it is a web page" : "its checksum is wrong");
}

void fetch_file(const KnownSet& set, size_t index, const fs::path& folder) {
  const FileFacts& facts = files[index];
  const fs::path target = folder / facts.name;
  if (is_intact(target, facts, set.md5[index])) return;
  const std::string offline = environment("GRADWEAVE_OFFLINE");
  if (!offline.empty() && offline != "0") {
    throw Error(
        fmt::format("'{}' is missing or damaged, and GRADWEAVE_OFFLINE forbids a download", target.string()));
  }
  std::error_code problem;
  fs::create_directories(folder, problem);
  if (problem)
    throw Error(fmt::format("cannot create the folder '{}': {}", folder.string(), problem.message()));

  fmt::print(stderr, "Downloading {} of {}\n", facts.name, set.name);
  std::string failures;
  for (const std::string& source : sources_of(set)) {
    const std::string url = fmt::format("{}/{}", source, facts.name);
    try {
      return install(download(url, facts), target, facts, set.md5[index]);
    } catch (const Error& error) {
      failures += fmt::format("\n  {}: {}", url, error.what());
    }
  }
  throw Error(fmt::format("cannot download {}:{}", set.name, failures));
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
