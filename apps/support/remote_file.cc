#include "support/remote_file.h"

#include <curl/curl.h>
#include <fmt/core.h>
#include <gradweave/core/error.h>
#include <gradweave/data/progress_bar.h>
#include <md5.h>
#include <zlib.h>

#include <array>
#include <memory>
#include <optional>

#include "core/file.h"

namespace gradweave::apps {
namespace {

namespace fs = std::filesystem;

struct Transfer {
  CURL* curl;
  const RemoteFile& facts;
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

std::string download(const std::string& url, const RemoteFile& facts) {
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
void install(const std::string& bytes, const fs::path& target, const RemoteFile& facts) {
  AtomicFile atomic(target);
  atomic.file().append(bytes);
  if (is_intact(atomic.file().path(), facts)) return atomic.commit();
  const bool is_page = bytes.substr(0, 1) != "\x1F" && bytes.substr(0, 20).find('<') != std::string::npos;
  throw Error(is_page ? "it is a web page" : "its checksum is wrong");
}

}  // namespace

bool is_intact(const fs::path& path, const RemoteFile& facts) {
  const std::unique_ptr<gzFile_s, decltype(&gzclose)> file(gzopen(path.c_str(), "rb"), gzclose);
  if (!file) return false;
  MD5_CTX digest;
  MD5Init(&digest);
  std::vector<uint8_t> block(1 << 16);
  for (int64_t size = 0; size <= facts.unpacked_size;) {
    const int count = gzread(file.get(), block.data(), block.size());
    if (count <= 0) break;
    MD5Update(&digest, block.data(), count);
    size += count;
  }
  int status = Z_OK;
  gzerror(file.get(), &status);
  std::array<char, MD5_DIGEST_STRING_LENGTH> digits{};
  return status == Z_OK && MD5End(&digest, digits.data()) == facts.md5;
}

void download_into(const fs::path& folder, const RemoteFile& facts, const std::vector<std::string>& sources) {
  make_folder(folder);
  std::string failures;
  for (const std::string& source : sources) {
    const std::string url = fmt::format("{}/{}", source, facts.name);
    try {
      return install(download(url, facts), folder / facts.name, facts);
    } catch (const Error& error) {
      failures += fmt::format("\n  {}: {}", url, error.reason());
    }
  }
  throw Error(fmt::format("cannot download {}:{}", facts.name, failures));
}

}  // namespace gradweave::apps
