#include "events/records.h"

#include <deque>
#include <set>

#include "core/limit_checks.h"
#include "wire/bytes.h"
#include "wire/crc32c.h"

namespace gradweave::summary {
namespace {

namespace fs = std::filesystem;

constexpr size_t header_size = 12;
constexpr size_t checksum_size = 4;

bool is_event_file(const fs::directory_entry& entry) {
  std::error_code ignored;
  return entry.path().filename().string().find("tfevents") != std::string::npos &&
         entry.is_regular_file(ignored);
}

/// Whether the last four bytes are the checksum of the others.
bool ends_in_its_checksum(std::string_view bytes) {
  const size_t size = bytes.size() - checksum_size;
  return load<uint32_t>(bytes.substr(size)) == mask_crc(crc32c(bytes.substr(0, size)));
}

/// Sorted by name.
std::set<fs::directory_entry> entries_of(const fs::path& folder) {
  std::set<fs::directory_entry> entries;
  std::error_code problem;
  for (fs::directory_iterator entry(folder, problem); !problem && entry != fs::directory_iterator();
       entry.increment(problem))
    entries.insert(*entry);
  if (problem == std::errc::permission_denied) {
    warn(fmt::format("leaving out the folder '{}': {}", folder.string(), problem.message()));
  } else if (problem) {
    fail("cannot read the folder '{}': {}", folder.string(), problem.message());
  }
  return entries;
}

}  // namespace

void append_record(std::string& bytes, std::string_view payload) {
  append_fixed<uint64_t>(bytes, payload.size());
  append_fixed(bytes, mask_crc(crc32c(std::string_view(bytes).substr(bytes.size() - sizeof(uint64_t)))));
  bytes += payload;
  append_fixed(bytes, mask_crc(crc32c(payload)));
}

bool starts_with_record(std::string_view bytes) {
  return bytes.size() >= header_size && ends_in_its_checksum(bytes.substr(0, header_size));
}

std::vector<fs::path> event_files_in(const fs::path& folder) {
  std::vector<fs::path> files;
  for (const fs::directory_entry& entry : entries_of(folder)) {
    if (is_event_file(entry)) files.push_back(entry.path());
  }
  return files;
}

std::vector<fs::path> run_folders_in(const fs::path& root) {
  std::set<fs::path> runs, seen;
  // Links go last, so that a folder which has several names is listed once, under its own.
  for (std::deque<fs::path> pending{root}; !pending.empty();) {
    const fs::path folder = std::move(pending.front());
    pending.pop_front();
    std::error_code ignored;
    if (!seen.insert(fs::canonical(folder, ignored)).second) continue;
    for (const fs::directory_entry& entry : entries_of(folder)) {
      if (is_event_file(entry)) runs.insert(entry.path().parent_path());
      if (entry.is_directory(ignored))
        pending.insert(entry.is_symlink(ignored) ? pending.end() : pending.begin(), entry.path());
    }
  }
  return {runs.begin(), runs.end()};
}

std::string_view RecordReader::buffered(uint64_t count) {
  constexpr uint64_t read_ahead = 1 << 18;
  if (offset_ + count > buffer_offset_ + buffer_.size()) {
    buffer_ = file_.read(offset_, std::min(std::max(count, read_ahead), file_.size() - offset_));
    buffer_offset_ = offset_;
  }
  return std::string_view(buffer_).substr(offset_ - buffer_offset_, count);
}

std::optional<std::string_view> RecordReader::next() {
  const uint64_t left = file_.size() - offset_;
  if (left == 0 || end_ != FileEnd::whole) return std::nullopt;
  const auto stop = [this](FileEnd why) {
    end_ = why;
    return std::nullopt;
  };
  if (left < header_size) return stop(FileEnd::cut_short);
  if (!starts_with_record(buffered(header_size))) return stop(FileEnd::damaged);
  const auto length = load<uint64_t>(buffered(header_size));
  if (length > left || header_size + length + checksum_size > left) return stop(FileEnd::cut_short);
  check_limit(&Limits::record_bytes, length, "the record of {} bytes at offset {} of '{}'", length, offset_,
              file_.path().native());

  const std::string_view record = buffered(header_size + length + checksum_size);
  if (!ends_in_its_checksum(record.substr(header_size))) return stop(FileEnd::damaged);
  previous_offset_ = offset_;
  offset_ += record.size();
  return record.substr(header_size, length);
}

void RecordReader::reject() {
  offset_ = previous_offset_;
  end_ = FileEnd::damaged;
}

}  // namespace gradweave::summary
