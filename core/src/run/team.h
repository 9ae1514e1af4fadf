#pragma once

#include <gradweave/core/parallel.h>

#include <atomic>
#include <chrono>
#include <vector>

#include "run/float_mode.h"

namespace gradweave {

/// A session's OpenMP threads. One run holds the team at a time; the others compute on their own thread.
///
/// OpenMP's barriers spin, so when other programs compete for the cores, each region can cost a whole time
/// slice. The team notices such stalls and then works on the calling thread alone for a while, longer each
/// time they recur. Results do not depend on who ran a task.
class Team {
 public:
  explicit Team(int size) : shares_(size) {}
  int size() const { return static_cast<int>(shares_.size()); }

  /// Returns false, having done nothing, if the caller had better do the work alone.
  bool share(int64_t count, detail::TaskFunction function, const void* closure);

 private:
  friend class TeamLease;
  using Clock = std::chrono::steady_clock;

  /// Each worker starts on the same part of every loop, which keeps its data in its cache.
  struct alignas(64) Share {
    std::atomic<int64_t> next;
    int64_t end;
  };

  void note_stall(Clock::duration stall, Clock::time_point now);

  std::vector<Share> shares_;
  std::atomic<bool> held_ = false;
  Clock::time_point alone_until_;
  int stalls_in_a_row_ = 0;
};

/// Readies the calling thread to run kernels, with `team` behind `parallel_for` if it is free and not null.
class TeamLease {
 public:
  explicit TeamLease(Team* team);
  ~TeamLease();
  TeamLease(const TeamLease&) = delete;
  TeamLease& operator=(const TeamLease&) = delete;

 private:
  KernelFloatMode float_mode_;
  Team* held_;
  Team* outer_team_;
  int outer_worker_;
};

}  // namespace gradweave
