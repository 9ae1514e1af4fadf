#pragma once

#include <list>
#include <mutex>
#include <unordered_map>

#include "plan/plan.h"

namespace gradweave {

/// The most recently used plans. Any number of threads may use it at once.
class PlanCache {
 public:
  explicit PlanCache(size_t capacity) : capacity_(capacity) {}

  struct Found {
    std::shared_ptr<const plan::Plan> plan;
    /// Without a plan, perhaps that of a plan for other shapes.
    std::shared_ptr<const plan::Outline> outline;
  };

  /// Allocates nothing once it has seen a request of this size.
  Found find(const plan::Request& request);
  void add(const plan::Request& request, std::shared_ptr<const plan::Plan> plan);

 private:
  struct Entry {
    uint64_t hash;
    std::vector<int64_t> key;
    std::shared_ptr<const plan::Plan> plan;
  };

  /// Spells out in `key_` what decides the request's outline, then the feeds' dtypes and shapes, and gives
  /// its hash.
  uint64_t spell(const plan::Request& request);

  size_t capacity_;
  std::mutex lock_;
  /// The most recently used comes first.
  std::list<Entry> entries_;
  std::unordered_multimap<uint64_t, std::list<Entry>::iterator> by_hash_;
  size_t bytes_ = 0;
  std::vector<int64_t> key_;
  size_t outline_length_ = 0;
};

}  // namespace gradweave
