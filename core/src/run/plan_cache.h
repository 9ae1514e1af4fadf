#pragma once

#include <list>
#include <mutex>

#include "plan/plan.h"

namespace gradweave {

/// The most recently used plans. Any number of threads may use it at once.
class PlanCache {
 public:
  explicit PlanCache(size_t capacity) : capacity_(capacity) {}

  /// Null if there is none. Allocates nothing once it has seen a request of this size.
  std::shared_ptr<const plan::Plan> find(const plan::Request& request);
  void add(const plan::Request& request, std::shared_ptr<const plan::Plan> plan);

 private:
  struct Entry {
    uint64_t hash;
    std::vector<int64_t> key;
    std::shared_ptr<const plan::Plan> plan;
  };

  /// Spells out the feeds with their dtypes and shapes, the fetches and the targets in `key_`, and gives its
  /// hash.
  uint64_t spell(const plan::Request& request);

  size_t capacity_;
  std::mutex lock_;
  /// The most recently used comes first.
  std::list<Entry> entries_;
  size_t bytes_ = 0;
  std::vector<int64_t> key_;
};

}  // namespace gradweave
