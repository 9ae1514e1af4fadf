#include "courier.h"

#include <thread>
#include <utility>

namespace gradweave::mpi {
namespace {

thread_local bool is_in_job = false;

}  // namespace

void Courier::post(std::function<void()> job, bool early) {
  const std::lock_guard lock(queue_lock_);
  jobs_.push_back(std::move(job));
  if (!early) return;
  posted_.notify_one();
  if (std::exchange(has_thread_, true)) return;
  std::thread([this] {
    for (;;) {
      work();
      std::unique_lock idle(queue_lock_);
      posted_.wait(idle, [this] { return !jobs_.empty(); });
    }
  }).detach();
}

void Courier::work() {
  const std::lock_guard working(work_lock_);
  for (std::unique_lock lock(queue_lock_); !jobs_.empty(); lock.lock()) {
    const std::function<void()> job = std::move(jobs_.front());
    jobs_.pop_front();
    lock.unlock();
    is_in_job = true;
    job();
    is_in_job = false;
  }
}

void Courier::finish() {
  if (is_in_job) return;
  is_awaited_ = true;
  work();
  is_awaited_ = false;
}

bool Courier::is_in_background() const { return is_in_job && !is_awaited_; }

}  // namespace gradweave::mpi
