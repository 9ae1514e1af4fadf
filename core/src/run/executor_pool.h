#pragma once

#include <mutex>

#include "run/executor.h"

namespace gradweave {

/// An executor for each run that goes on at once. Those that a burst of callers has left idle are dropped.
class ExecutorPool {
 public:
  struct Return {
    void operator()(Executor* executor) const { pool->take_back(std::unique_ptr<Executor>(executor)); }
    ExecutorPool* pool;
  };
  using Loan = std::unique_ptr<Executor, Return>;

  ExecutorPool(const detail::GraphState& graph, bool check_numerics)
      : graph_(graph), check_numerics_(check_numerics) {}
  Loan lend();

 private:
  struct Idle {
    std::unique_ptr<Executor> executor;
    int64_t since;
  };

  void take_back(std::unique_ptr<Executor> executor);

  const detail::GraphState& graph_;
  bool check_numerics_;
  std::mutex lock_;
  /// The latest last, with room for all that are lent.
  std::vector<Idle> idle_;
  size_t lent_ = 0;
  int64_t runs_ = 0;
};

}  // namespace gradweave
