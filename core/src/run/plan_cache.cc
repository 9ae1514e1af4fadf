#include "run/plan_cache.h"

#include <numeric>

#include "core/arithmetic.h"

namespace gradweave {

uint64_t PlanCache::spell(const plan::Request& request) {
  key_ = {std::ssize(request.fed), std::ssize(request.fetches)};
  for (size_t place = 0; place < request.fed.size(); ++place) {
    const Tensor& value = request.feeds[place].value;
    const detail::Edge edge = request.fed[place];
    key_.insert(key_.end(), {edge.node, edge.output, static_cast<int>(value.dtype()), value.shape().rank()});
    key_.insert(key_.end(), value.shape().dims().begin(), value.shape().dims().end());
  }
  for (const detail::Edge fetch : request.fetches) key_.insert(key_.end(), {fetch.node, fetch.output});
  key_.insert(key_.end(), request.targets.begin(), request.targets.end());
  return std::accumulate(key_.begin(), key_.end(), uint64_t{0}, mix_hash);
}

std::shared_ptr<const plan::Plan> PlanCache::find(const plan::Request& request) {
  const std::lock_guard lock(lock_);
  const uint64_t hash = spell(request);
  const auto is_as_fed = [&](const auto& fixed) {
    return identical(fixed.second, request.feeds[fixed.first].value);
  };
  const auto found = std::ranges::find_if(entries_, [&](const Entry& entry) {
    return entry.hash == hash && entry.key == key_ && std::ranges::all_of(entry.plan->fixed_feeds, is_as_fed);
  });
  if (found == entries_.end()) return nullptr;
  entries_.splice(entries_.begin(), entries_, found);
  return found->plan;
}

void PlanCache::add(const plan::Request& request, std::shared_ptr<const plan::Plan> plan) {
  // Past this many, plans are kept only while all together are small.
  constexpr size_t plans_of_any_size = 64;
  constexpr size_t most_bytes = 32 << 20;
  // Declared first, so that they are destroyed after the lock is released.
  std::list<Entry> dropped;
  const std::lock_guard lock(lock_);
  bytes_ += plan->own_bytes;
  const uint64_t hash = spell(request);
  entries_.push_front({hash, key_, std::move(plan)});
  while (entries_.size() > capacity_ || (entries_.size() > plans_of_any_size && bytes_ > most_bytes)) {
    bytes_ -= entries_.back().plan->own_bytes;
    dropped.splice(dropped.end(), entries_, std::prev(entries_.end()));
  }
}

}  // namespace gradweave
