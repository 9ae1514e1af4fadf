#include "run/task_clock.h"

#include <chrono>
#include <utility>
#include <vector>

#include "run/team.h"

namespace gradweave {
namespace {

thread_local TaskClock* current_clock = nullptr;

}  // namespace

TaskClock::TaskClock() : outer_(std::exchange(current_clock, this)) {}
TaskClock::~TaskClock() { current_clock = outer_; }
TaskClock* TaskClock::current() { return current_clock; }

void TaskClock::run(int64_t count, int workers, detail::TaskFunction function, const void* closure) {
  const TeamLease nested_loops_stay_here(nullptr);
  std::vector<double> busy_until(workers);
  auto last = std::chrono::steady_clock::now();
  for (int64_t task = 0; task < count; ++task) {
    function(closure, task, 0);
    const auto start = std::exchange(last, std::chrono::steady_clock::now());
    const double seconds = std::chrono::duration<double>(last - start).count();
    *std::ranges::min_element(busy_until) += seconds;
    seconds_saved += seconds;
  }
  seconds_saved -= std::ranges::max(busy_until);
  tasks += count;
}

}  // namespace gradweave
