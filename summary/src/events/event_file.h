#pragma once

#include <condition_variable>
#include <mutex>
#include <thread>

#include "core/file.h"

namespace gradweave::summary {

/// A new event file, with a queue of records and a thread that writes them. Safe for any number of threads.
class EventFile {
 public:
  EventFile(const std::filesystem::path& folder, double flush_seconds);
  EventFile(const EventFile&) = delete;
  EventFile& operator=(const EventFile&) = delete;
  ~EventFile();

  /// Queues a record, and then throws if a write in the background has failed since the last call. If the
  /// queue is full and cannot be written, it throws without taking the record.
  void append(std::string_view payload);
  /// Hands the queue to the system. If that fails, the records stay queued.
  void write_queue();
  void sync();

  const std::filesystem::path& path() const { return file_.path(); }

 private:
  void write_periodically(std::chrono::duration<double> period);

  /// Taken before `queue_mutex_`, so that logging goes on during a write.
  std::mutex file_mutex_;
  OutputFile file_;

  std::mutex queue_mutex_;
  std::string queue_;
  std::exception_ptr unreported_failure_;
  bool closing_ = false;
  std::condition_variable wake_;
  std::thread thread_;
};

}  // namespace gradweave::summary
