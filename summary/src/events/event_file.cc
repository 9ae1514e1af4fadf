#include "events/event_file.h"

#include <unistd.h>

#include <atomic>
#include <charconv>
#include <utility>

#include "core/fail.h"
#include "events/records.h"

namespace gradweave::summary {
namespace {

namespace fs = std::filesystem;

constexpr size_t full_queue_bytes = 1 << 20;

/// TensorBoard's Python loader follows only the file whose name sorts last, so the new name must do so even
/// if the clock has been set back.
fs::path new_path_in(const fs::path& folder) {
  constexpr std::string_view stem = "events.out.tfevents.";
  static std::atomic<int> files_made = 0;
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  const int64_t microseconds = std::chrono::duration_cast<std::chrono::microseconds>(now).count();
  const std::string ending = fmt::format("{:06}.{}.{:04}", microseconds % 1'000'000, getpid(), files_made++);
  const auto name_at = [&](uint64_t seconds) { return fmt::format("{}{:010}.{}", stem, seconds, ending); };

  make_folder(folder);
  std::string name = name_at(microseconds / 1'000'000);
  for (const fs::path& file : event_files_in(folder.empty() ? "." : folder)) {
    const std::string other = file.filename().string();
    if (other < name || !other.starts_with(stem)) continue;
    uint64_t seconds = 0;
    std::from_chars(other.data() + stem.size(), other.data() + other.size(), seconds);
    name = std::max(name, name_at(seconds + 1));
  }
  return folder / name;
}

fs::path checked(const fs::path& folder, double flush_seconds) {
  constexpr double day = 86'400;
  if (!(flush_seconds > 0 && flush_seconds <= day)) {
    fail("flush_seconds must be above 0 and at most {}, not {}", day, flush_seconds);
  }
  return folder;
}

}  // namespace

EventFile::EventFile(const fs::path& folder, double flush_seconds)
    : file_(new_path_in(checked(folder, flush_seconds))),
      thread_(&EventFile::write_periodically, this, std::chrono::duration<double>(flush_seconds)) {}

EventFile::~EventFile() {
  {
    const std::lock_guard lock(queue_mutex_);
    closing_ = true;
  }
  wake_.notify_one();
  thread_.join();
  try {
    write_queue();
  } catch (const std::exception& error) {
    const auto* ours = dynamic_cast<const Error*>(&error);
    warn(fmt::format("{} bytes of events are lost: {}", queue_.size(), ours ? ours->reason() : error.what()));
  }
}

void EventFile::append(std::string_view payload) {
  std::unique_lock lock(queue_mutex_);
  if (queue_.size() >= full_queue_bytes) {
    lock.unlock();
    write_queue();
    lock.lock();
  }
  const size_t before = queue_.size();
  try {
    append_record(queue_, payload);
  } catch (const std::bad_alloc&) {
    queue_.resize(before);
    throw;
  }
  if (unreported_failure_) std::rethrow_exception(std::exchange(unreported_failure_, nullptr));
}

void EventFile::write_queue() {
  const std::lock_guard writing(file_mutex_);
  std::unique_lock lock(queue_mutex_);
  const std::string records = std::exchange(queue_, {});
  // This attempt's outcome replaces that of the last one.
  unreported_failure_ = nullptr;
  lock.unlock();
  try {
    file_.append(records);
  } catch (const Error&) {
    lock.lock();
    queue_.insert(0, records);
    throw;
  }
}

void EventFile::sync() {
  write_queue();
  const std::lock_guard writing(file_mutex_);
  file_.sync();
}

void EventFile::write_periodically(std::chrono::duration<double> period) {
  std::unique_lock lock(queue_mutex_);
  while (!wake_.wait_for(lock, period, [this] { return closing_; })) {
    lock.unlock();
    std::exception_ptr failure;
    try {
      write_queue();
    } catch (const std::exception&) {
      failure = std::current_exception();
    }
    lock.lock();
    unreported_failure_ = failure;
  }
}

}  // namespace gradweave::summary
