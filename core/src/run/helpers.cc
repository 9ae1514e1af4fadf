#include "run/helpers.h"

#include <omp.h>

#include <chrono>
#include <utility>

#include "run/team.h"

namespace gradweave {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

/// Longer than most gaps between two loops. After it, the core is left to whoever has been kept from one.
constexpr auto spin_time = 300us;
/// While a run is being planned. After a longer wait, the time that waking takes no longer counts.
constexpr int most_spins = 4;

/// Those of the latest loop. Others stop spinning, so that sessions which take turns do not fight for the
/// cores.
alignas(64) std::atomic<const Helpers*> latest_helpers = nullptr;

/// Whether `is_met` came true in time.
template <class Condition>
bool spin_until(const Condition& is_met, Clock::duration patience) {
  constexpr int checks_per_look_at_the_clock = 64;
  for (Clock::time_point end;;) {
    for (int check = 0; check < checks_per_look_at_the_clock; ++check) {
      if (is_met()) return true;
#if defined(__x86_64__)
      __builtin_ia32_pause();
#endif
    }
    const Clock::time_point now = Clock::now();
    if (end == Clock::time_point()) end = now + patience;
    if (now > end) return false;
  }
}

}  // namespace

bool Helpers::Share::has_tasks() const {
  const uint64_t range = tasks;
  return static_cast<uint32_t>(range) < range >> 32;
}

int64_t Helpers::Share::take() {
  for (uint64_t range = tasks; static_cast<uint32_t>(range) < range >> 32;) {
    if (tasks.compare_exchange_weak(range, range + 1)) return static_cast<uint32_t>(range);
  }
  return -1;
}

void Helpers::Share::wake() {
  if (sleeps != 0 && sleeps.exchange(0) != 0) sleeps.notify_one();
}

Helpers::Helpers(int workers, const std::atomic<int>& coming_runs)
    : shares_(workers), coming_runs_(coming_runs) {
  host_ = std::thread([this, workers] {
  // The host only holds the caller's place among the cores.
#pragma omp parallel num_threads(workers)
    {
      if (const int worker = omp_get_thread_num(); worker > 0) serve(worker);
      stops_.wait(false);
    }
  });
}

Helpers::~Helpers() {
  stops_ = true;
  stops_.notify_all();
  for (Share& share : shares_) share.wake();
  host_.join();
}

void Helpers::serve(int worker) {
  const TeamLease nested_loops_stay_here(nullptr, worker);
  Share& own = shares_[worker];
  const auto is_called = [&] { return own.has_tasks() || stops_; };
  while (!stops_) {
    const auto has_waited_enough = [&] {
      return is_called() || latest_helpers.load(std::memory_order_relaxed) != this;
    };
    for (int spins = 1; !spin_until(has_waited_enough, spin_time) && coming_runs_ > 0 && spins < most_spins;)
      ++spins;
    if (!is_called()) {
      own.sleeps = 1;
      if (!is_called()) own.sleeps.wait(1);
      own.sleeps = 0;
    }
    const int done = work(worker);
    if (done > 0 && unfinished_.fetch_sub(done) == done && caller_sleeps_) unfinished_.notify_one();
  }
}

int Helpers::work(int worker) {
  int done = 0;
  // A helper that comes too late for its own share does not learn of the others.
  Loop loop = worker == 0 ? shares_[0].loop : Loop{nullptr, nullptr, 1};
  for (int turn = 0; turn < loop.workers; ++turn) {
    Share& share = shares_[turn == 0 ? worker : (worker + turn) % loop.workers];
    for (int64_t task = 0; (task = share.take()) >= 0; ++done) {
      if (!loop.function) loop = share.loop;
      try {
        loop.function(loop.closure, task, worker);
      } catch (...) {
        const std::lock_guard lock(failure_lock_);
        if (failure_ && failed_task_ < task) continue;
        failure_ = std::current_exception();
        failed_task_ = task;
      }
    }
  }
  return done;
}

void Helpers::run(int64_t count, int workers, detail::TaskFunction function, const void* closure) {
  if (latest_helpers.load(std::memory_order_relaxed) != this)
    latest_helpers.store(this, std::memory_order_relaxed);
  unfinished_.store(static_cast<int>(count), std::memory_order_relaxed);
  for (int worker = workers - 1; worker >= 0; --worker) {
    Share& share = shares_[worker];
    share.loop = {function, closure, workers};
    share.tasks = static_cast<uint64_t>(count * (worker + 1) / workers) << 32 |
                  static_cast<uint64_t>(count * worker / workers);
    share.wake();
  }
  const int done = work(0);
  if (unfinished_.fetch_sub(done) != done && !spin_until([&] { return unfinished_ == 0; }, spin_time)) {
    caller_sleeps_ = true;
    for (int left = 0; (left = unfinished_) != 0;) unfinished_.wait(left);
    caller_sleeps_ = false;
  }
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

}  // namespace gradweave
