#include "run/team.h"

#include <omp.h>
#include <pthread.h>

#include <tuple>
#include <utility>

#include "core/workers.h"
#include "run/helpers.h"
#include "run/task_clock.h"

namespace gradweave {
namespace {

thread_local Team* current_team = nullptr;
thread_local int current_worker = 0;

/// How many forks lie between the first team and this process.
int fork_count() {
  static std::atomic<int> forks = 0;
  [[maybe_unused]] static const int watched = pthread_atfork(nullptr, nullptr, [] { ++forks; });
  return forks.load(std::memory_order_relaxed);
}

}  // namespace

TeamLease::TeamLease(Team* team, int worker)
    : team_(team && team->size() > 1 ? team : nullptr),
      held_(team_ && !omp_in_parallel() && !team->held_.exchange(true) ? team : nullptr),
      outer_team_(std::exchange(current_team, held_)),
      outer_worker_(std::exchange(current_worker, worker)) {
  if (team_) team_->runs_.fetch_add(1, std::memory_order_relaxed);
}

TeamLease::~TeamLease() {
  current_team = outer_team_;
  current_worker = outer_worker_;
  if (team_) team_->runs_.fetch_sub(1, std::memory_order_relaxed);
  if (held_) held_->held_ = false;
}

Team::Team(int size) : size_(size), forks_seen_(fork_count()) {}
Team::~Team() { forget_lost_helpers(); }

void Team::forget_lost_helpers() {
  // They can be neither stopped nor joined.
  if (std::exchange(forks_seen_, fork_count()) != fork_count()) std::ignore = helpers_.release();
}

bool Team::share(int64_t count, detail::TaskFunction function, const void* closure) {
  // Each of the other runs occupies a core already.
  const int64_t workers = std::min<int64_t>(size_ + 1 - runs_.load(std::memory_order_relaxed), count);
  if (workers < 2 || count > Helpers::most_tasks) return false;
  forget_lost_helpers();
  if (!helpers_) helpers_ = std::make_unique<Helpers>(size_, coming_runs_);
  const TeamLease nested_loops_stay_here(nullptr);
  helpers_->run(count, static_cast<int>(workers), function, closure);
  return true;
}

int worker_count() { return current_team ? current_team->size() : 1; }

void detail::run_tasks(int64_t count, TaskFunction function, const void* closure) {
  if (count > 1 && current_team) {
    if (TaskClock* clock = TaskClock::current())
      return clock->run(count, current_team->size(), function, closure);
    if (current_team->share(count, function, closure)) return;
  }
  for (int64_t task = 0; task < count; ++task) function(closure, task, current_worker);
}

}  // namespace gradweave
