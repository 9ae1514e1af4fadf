#pragma once

#include <gradweave/core/parallel.h>

#include <atomic>
#include <memory>

#include "run/float_mode.h"

namespace gradweave {

class Helpers;

/// A session's threads: whoever calls, and helpers that start with the first loop that is worth sharing. One
/// run holds the team at a time; the others compute on their own thread. Results do not depend on who ran a
/// task.
class Team {
 public:
  explicit Team(int size);
  ~Team();
  Team(const Team&) = delete;
  Team& operator=(const Team&) = delete;

  /// While it lives, a run is about to begin, so helpers that are awake stay so a little longer.
  class Notice {
   public:
    explicit Notice(Team& team) : team_(team) { ++team_.coming_runs_; }
    ~Notice() { --team_.coming_runs_; }
    Notice(const Notice&) = delete;
    Notice& operator=(const Notice&) = delete;

   private:
    Team& team_;
  };

  int size() const { return size_; }

  /// Returns false, having done nothing, if the caller had better do the work alone.
  bool share(int64_t count, detail::TaskFunction function, const void* closure);

 private:
  friend class TeamLease;

  /// A child process has none of its parent's threads.
  void forget_lost_helpers();

  int size_;
  std::atomic<int> coming_runs_ = 0;
  std::unique_ptr<Helpers> helpers_;
  int forks_seen_ = 0;
  std::atomic<bool> held_ = false;
  std::atomic<int> runs_ = 0;
};

/// Readies the calling thread to run kernels, with `team` behind `parallel_for` if it is free and not null.
class TeamLease {
 public:
  explicit TeamLease(Team* team, int worker = 0);
  ~TeamLease();
  TeamLease(const TeamLease&) = delete;
  TeamLease& operator=(const TeamLease&) = delete;

 private:
  KernelFloatMode float_mode_;
  Team* team_;
  Team* held_;
  Team* outer_team_;
  int outer_worker_;
};

}  // namespace gradweave
