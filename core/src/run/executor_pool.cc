#include "run/executor_pool.h"

#include "core/heap.h"

namespace gradweave {

ExecutorPool::Loan ExecutorPool::lend(size_t arena_bytes) {
  constexpr size_t large_arena_bytes = 2 << 20;
  const bool is_large = arena_bytes >= large_arena_bytes;
  std::unique_lock lock(lock_);
  if (is_large) turn_.wait(lock, [&, number = drawn_++] { return number < admitted_; });
  Loan loan(nullptr, {this, is_large});
  // The latest that has room, or else the largest.
  const auto best = std::max_element(idle_.rbegin(), idle_.rend(), [&](const Idle& a, const Idle& b) {
    return std::min(a.executor->arena_bytes(), arena_bytes) <
           std::min(b.executor->arena_bytes(), arena_bytes);
  });
  if (best == idle_.rend()) {
    idle_.reserve(lent_ + 1);
    loan.reset(new Executor(graph_, check_numerics_));
  } else {
    loan.reset(best->executor.release());
    idle_.erase(std::next(best).base());
  }
  ++lent_;
  return loan;
}

void ExecutorPool::take_back(std::unique_ptr<Executor> executor, bool is_large) {
  executor->finish_request();
  std::unique_lock lock(lock_);
  --lent_;
  if (is_large && admitted_++ < drawn_) turn_.notify_all();
  idle_.push_back({std::move(executor), ++runs_});
  if (runs_ - idle_[0].since < Executor::runs_until_idle) return;
  executor = std::move(idle_[0].executor);
  idle_.erase(idle_.begin());
  lock.unlock();
  executor.reset();
  return_free_memory();
}

}  // namespace gradweave
