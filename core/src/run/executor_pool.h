#pragma once

#include <condition_variable>
#include <mutex>

#include "run/executor.h"

namespace gradweave {

/// An executor for each run that goes on at once. Those that a burst of callers has left idle are dropped.
///
/// No more large runs go on than there are cores, since more would only take memory. The others wait in turn.
class ExecutorPool {
 public:
  struct Return {
    void operator()(Executor* executor) const {
      pool->take_back(std::unique_ptr<Executor>(executor), is_large);
    }
    ExecutorPool* pool;
    bool is_large;
  };
  using Loan = std::unique_ptr<Executor, Return>;

  ExecutorPool(const detail::GraphState& graph, bool check_numerics, int cores)
      : graph_(graph), check_numerics_(check_numerics), admitted_(cores) {}
  Loan lend(size_t arena_bytes = 0);

 private:
  struct Idle {
    std::unique_ptr<Executor> executor;
    int64_t since;
  };

  void take_back(std::unique_ptr<Executor> executor, bool is_large);

  const detail::GraphState& graph_;
  bool check_numerics_;
  std::mutex lock_;
  /// The latest last, with room for all that are lent.
  std::vector<Idle> idle_;
  size_t lent_ = 0;
  int64_t runs_ = 0;
  /// Large runs draw numbers, and those below `admitted_` may go.
  int64_t drawn_ = 0;
  int64_t admitted_;
  std::condition_variable turn_;
};

}  // namespace gradweave
