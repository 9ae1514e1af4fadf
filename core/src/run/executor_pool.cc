#include "run/executor_pool.h"

#include "core/heap.h"

namespace gradweave {

ExecutorPool::Loan ExecutorPool::lend() {
  const std::lock_guard lock(lock_);
  if (idle_.empty()) {
    idle_.reserve(lent_ + 1);
    idle_.push_back({std::make_unique<Executor>(graph_, check_numerics_), runs_});
  }
  Loan loan(idle_.back().executor.release(), {this});
  idle_.pop_back();
  ++lent_;
  return loan;
}

void ExecutorPool::take_back(std::unique_ptr<Executor> executor) {
  std::unique_lock lock(lock_);
  --lent_;
  idle_.push_back({std::move(executor), ++runs_});
  if (runs_ - idle_[0].since < Executor::runs_until_idle) return;
  executor = std::move(idle_[0].executor);
  idle_.erase(idle_.begin());
  lock.unlock();
  executor.reset();
  return_free_memory();
}

}  // namespace gradweave
