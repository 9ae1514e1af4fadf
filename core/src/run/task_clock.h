#pragma once

#include <gradweave/core/parallel.h>

namespace gradweave {

/// While it lives, this thread does all tasks of its loops itself and times each. That shows what a team
/// would gain that had a core for each thread, on a machine that has not.
class TaskClock {
 public:
  TaskClock();
  ~TaskClock();
  TaskClock(const TaskClock&) = delete;
  TaskClock& operator=(const TaskClock&) = delete;

  /// This thread's, or null.
  static TaskClock* current();
  void run(int64_t count, int workers, detail::TaskFunction function, const void* closure);

  int64_t tasks = 0;
  /// If each task went to the worker that is free first, and cost it no more than it did here.
  double seconds_saved = 0;

 private:
  TaskClock* outer_;
};

}  // namespace gradweave
