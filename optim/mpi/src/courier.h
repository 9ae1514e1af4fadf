#pragma once

#include <atomic>
#include <condition_variable>
#include <deque>
#include <functional>
#include <mutex>

namespace gradweave::mpi {

/// Does jobs one at a time and in order, on a thread of its own or on one that waits for them. It is never
/// destroyed.
class Courier {
 public:
  /// A job must not throw. Unless it is `early`, it may be left for `finish`.
  void post(std::function<void()> job, bool early);
  /// Returns when all jobs are done. Within a job, it does nothing.
  void finish();
  /// Whether this thread works beside the training, which a spinning wait would take the core from.
  bool is_in_background() const;

 private:
  void work();

  std::mutex queue_lock_;
  std::condition_variable posted_;
  std::deque<std::function<void()>> jobs_;
  bool has_thread_ = false;
  std::mutex work_lock_;
  std::atomic<bool> is_awaited_ = false;
};

}  // namespace gradweave::mpi
