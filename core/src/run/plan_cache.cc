#include "run/plan_cache.h"

#include "core/arithmetic.h"

namespace gradweave {

const std::vector<int64_t>& PlanCache::key_of(const plan::Request& request) {
  key_ = {std::ssize(request.fed), std::ssize(request.fetches)};
  for (size_t place = 0; place < request.fed.size(); ++place) {
    const Tensor& value = request.feeds[place].value;
    const detail::Edge edge = request.fed[place];
    key_.insert(key_.end(), {edge.node, edge.output, static_cast<int>(value.dtype()), value.shape().rank()});
    key_.insert(key_.end(), value.shape().dims().begin(), value.shape().dims().end());
  }
  for (const detail::Edge fetch : request.fetches) key_.insert(key_.end(), {fetch.node, fetch.output});
  key_.insert(key_.end(), request.targets.begin(), request.targets.end());
  return key_;
}

std::shared_ptr<const plan::Plan> PlanCache::find(const plan::Request& request) {
  const std::vector<int64_t>& key = key_of(request);
  const auto is_as_fed = [&](const auto& fixed) {
    return identical(fixed.second, request.feeds[fixed.first].value);
  };
  const auto found = std::ranges::find_if(entries_, [&](const Entry& entry) {
    return entry.key == key && std::ranges::all_of(entry.plan->fixed_feeds, is_as_fed);
  });
  if (found == entries_.end()) return nullptr;
  std::rotate(entries_.begin(), found, found + 1);
  return entries_[0].plan;
}

void PlanCache::add(const plan::Request& request, std::shared_ptr<const plan::Plan> plan) {
  entries_.insert(entries_.begin(), {key_of(request), std::move(plan)});
  if (entries_.size() > capacity_) entries_.pop_back();
}

}  // namespace gradweave
