#pragma once

#include <algorithm>
#include <cstdint>

namespace gradweave {

namespace detail {
using TaskFunction = void (*)(const void* closure, int64_t task, int worker);
void run_tasks(int64_t count, TaskFunction function, const void* closure);
}  // namespace detail

/// Inside a kernel, shares the calls `task(index, worker)` for all indices below `count` among the session's
/// threads; elsewhere, makes them in turn. Cut the work by its shape and never by the number of threads:
/// then the result has the same bits on any team. If tasks throw, the first one's exception is rethrown.
template <class Task>
void parallel_for(int64_t count, const Task& task) {
  detail::run_tasks(
      count,
      [](const void* closure, int64_t index, int worker) {
        (*static_cast<const Task*>(closure))(index, worker);
      },
      &task);
}

/// Calls `task(begin, end, worker)` for consecutive ranges of `grain` items.
template <class Task>
void parallel_ranges(int64_t count, int64_t grain, const Task& task) {
  parallel_for((count + grain - 1) / grain, [&](int64_t index, int worker) {
    task(index * grain, std::min(count, (index + 1) * grain), worker);
  });
}

}  // namespace gradweave
