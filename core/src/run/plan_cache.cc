#include "run/plan_cache.h"

#include <numeric>

#include "core/arithmetic.h"

namespace gradweave {

uint64_t PlanCache::spell(const plan::Request& request) {
  key_ = {std::ssize(request.fed), std::ssize(request.fetches), std::ssize(request.targets)};
  for (size_t place = 0; const detail::Edge edge : request.fed)
    key_.insert(key_.end(), {edge.node, edge.output, plan::may_be_shape(request.feeds[place++].value)});
  for (const detail::Edge fetch : request.fetches) key_.insert(key_.end(), {fetch.node, fetch.output});
  key_.insert(key_.end(), request.targets.begin(), request.targets.end());
  outline_length_ = key_.size();
  for (const Feed& feed : request.feeds) {
    const Shape& shape = feed.value.shape();
    key_.insert(key_.end(), {static_cast<int>(feed.value.dtype()), shape.rank()});
    key_.insert(key_.end(), shape.dims().begin(), shape.dims().end());
  }
  return std::accumulate(key_.begin(), key_.end(), uint64_t{0}, mix_hash);
}

PlanCache::Found PlanCache::find(const plan::Request& request) {
  const std::lock_guard lock(lock_);
  const uint64_t hash = spell(request);
  const auto is_as_fed = [&](const auto& fixed) {
    return identical(fixed.second, request.feeds[fixed.first].value);
  };
  for (auto place = by_hash_.find(hash); place != by_hash_.end() && place->first == hash; ++place) {
    const Entry& entry = *place->second;
    if (entry.key != key_ || !std::ranges::all_of(entry.plan->fixed_feeds, is_as_fed)) continue;
    entries_.splice(entries_.begin(), entries_, place->second);
    return {entry.plan};
  }
  const auto alike = std::ranges::find_if(entries_, [&](const Entry& entry) {
    return entry.key.size() >= outline_length_ &&
           std::equal(key_.data(), key_.data() + outline_length_, entry.key.data());
  });
  return {nullptr, alike == entries_.end() ? nullptr : alike->plan->outline};
}

void PlanCache::add(const plan::Request& request, std::shared_ptr<const plan::Plan> plan) {
  // Past this many, plans are kept only while all together are small.
  constexpr size_t plans_of_any_size = 64;
  constexpr size_t most_bytes = 32 << 20;
  // Declared first, so that they are destroyed after the lock is released.
  std::list<Entry> dropped;
  const std::lock_guard lock(lock_);
  const uint64_t hash = spell(request);
  std::list<Entry> added{{hash, key_, std::move(plan)}};
  by_hash_.emplace(hash, added.begin());
  entries_.splice(entries_.begin(), added);
  bytes_ += entries_.front().plan->own_bytes;
  while (entries_.size() > capacity_ || (entries_.size() > plans_of_any_size && bytes_ > most_bytes)) {
    const auto oldest = std::prev(entries_.end());
    bytes_ -= oldest->plan->own_bytes;
    by_hash_.erase(std::find_if(by_hash_.find(oldest->hash), by_hash_.end(),
                                [&](const auto& place) { return place.second == oldest; }));
    dropped.splice(dropped.end(), entries_, oldest);
  }
}

}  // namespace gradweave
