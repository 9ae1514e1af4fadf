#pragma once

#include <gradweave/core/parallel.h>

#include <atomic>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

namespace gradweave {

/// The threads that help one caller at a time with a loop.
///
/// They are one OpenMP region that lasts as long as this object, on a thread of its own, so OpenMP places
/// them but no loop ends in a barrier. The caller waits only for tasks that a helper has begun, and does the
/// rest itself.
class Helpers {
 public:
  static constexpr int64_t most_tasks = INT32_MAX;

  /// For so many workers, of which the caller is worker 0. They wait longer before they sleep while
  /// `coming_runs` is not 0.
  Helpers(int workers, const std::atomic<int>& coming_runs);
  ~Helpers();
  Helpers(const Helpers&) = delete;
  Helpers& operator=(const Helpers&) = delete;

  /// Shares the tasks among the first `workers`. Rethrows the exception of the first task that fails.
  void run(int64_t count, int workers, detail::TaskFunction function, const void* closure);

 private:
  struct Loop {
    detail::TaskFunction function;
    const void* closure;
    int workers;
  };

  /// Each worker starts on the same part of every loop, which keeps its data in its cache.
  struct alignas(64) Share {
    /// The next task in the lower half, and the end in the upper. Whoever takes a task may read `loop`, since
    /// the caller waits for that task.
    std::atomic<uint64_t> tasks = 0;
    Loop loop{};
    std::atomic<int> sleeps = 0;

    bool has_tasks() const;
    /// -1 if there is none.
    int64_t take();
    void wake();
  };

  void serve(int worker);
  /// Does tasks until none is left to take, and returns their number.
  int work(int worker);

  std::vector<Share> shares_;
  const std::atomic<int>& coming_runs_;
  alignas(64) std::atomic<int> unfinished_ = 0;
  std::atomic<bool> caller_sleeps_ = false;
  alignas(64) std::atomic<bool> stops_ = false;

  /// Keeping the lowest task's exception makes the message repeatable.
  std::mutex failure_lock_;
  std::exception_ptr failure_;
  int64_t failed_task_ = 0;

  std::thread host_;
};

}  // namespace gradweave
