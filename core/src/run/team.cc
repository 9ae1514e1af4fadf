#include "run/team.h"

#include <omp.h>

#include <exception>
#include <mutex>
#include <utility>

#include "core/workers.h"

namespace gradweave {
namespace {

using namespace std::chrono_literals;

thread_local Team* current_team = nullptr;
thread_local int current_worker = 0;

/// No exception may leave an OpenMP region. Keeping the lowest task's makes the message repeatable.
class FirstFailure {
 public:
  void record(int64_t task) {
    const std::lock_guard lock(mutex_);
    if (failure_ && task_ < task) return;
    failure_ = std::current_exception();
    task_ = task;
  }
  void rethrow() const {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  std::mutex mutex_;
  std::exception_ptr failure_;
  int64_t task_ = 0;
};

}  // namespace

TeamLease::TeamLease(Team* team)
    : held_(team && team->size() > 1 && !omp_in_parallel() && !team->held_.exchange(true) ? team : nullptr),
      outer_team_(std::exchange(current_team, held_)),
      outer_worker_(std::exchange(current_worker, 0)) {}

TeamLease::~TeamLease() {
  current_team = outer_team_;
  current_worker = outer_worker_;
  if (held_) held_->held_ = false;
}

bool Team::share(int64_t count, detail::TaskFunction function, const void* closure) {
  const Clock::time_point start = Clock::now();
  if (start < alone_until_) return false;

  const int workers = static_cast<int>(std::min<int64_t>(size(), count));
  for (int worker = 0; worker < workers; ++worker) {
    shares_[worker].next.store(count * worker / workers, std::memory_order_relaxed);
    shares_[worker].end = count * (worker + 1) / workers;
  }
  FirstFailure failure;
  Clock::time_point caller_done;
  int64_t caller_tasks = 0;

  // Always the full team, since OpenMP would end the threads that a smaller region leaves out.
#pragma omp parallel num_threads(size())
  if (const int worker = omp_get_thread_num(); worker < workers) {
    const TeamLease nested_loops_stay_here(nullptr);
    current_worker = worker;
    int64_t done = 0;
    for (int turn = 0; turn < workers; ++turn) {
      Share& share = shares_[(worker + turn) % workers];
      for (int64_t task = 0; (task = share.next.fetch_add(1, std::memory_order_relaxed)) < share.end;
           ++done) {
        try {
          function(closure, task, worker);
        } catch (...) {
          failure.record(task);
        }
      }
    }
    if (worker == 0) {
      caller_done = Clock::now();
      caller_tasks = done;
    }
  }

  // Another worker's last task explains a wait of about one task. Much more means that it had no core.
  const Clock::time_point now = Clock::now();
  const Clock::duration task_time = (caller_done - start) / std::max<int64_t>(caller_tasks, 1);
  if (now - caller_done > 500us + 2 * task_time) note_stall(now - caller_done, now);
  if (caller_tasks == 0 && now - start > 500us) note_stall(now - start, now);
  failure.rethrow();
  return true;
}

void Team::note_stall(Clock::duration stall, Clock::time_point now) {
  const bool recurs = now - alone_until_ < 4 * stall + 10ms;
  stalls_in_a_row_ = recurs ? std::min(stalls_in_a_row_ + 1, 8) : 0;
  alone_until_ = now + std::min<Clock::duration>(stall * ((1 << stalls_in_a_row_) - 1), 250ms);
}

int worker_count() { return current_team ? current_team->size() : 1; }

void detail::run_tasks(int64_t count, TaskFunction function, const void* closure) {
  if (count > 1 && current_team && current_team->share(count, function, closure)) return;
  for (int64_t task = 0; task < count; ++task) function(closure, task, current_worker);
}

}  // namespace gradweave
