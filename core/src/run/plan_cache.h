#pragma once

#include "plan/plan.h"

namespace gradweave {

/// The most recently used plans. The caller keeps two threads from using it at once.
class PlanCache {
 public:
  explicit PlanCache(size_t capacity) : capacity_(capacity) {}

  /// Null if there is none. Allocates nothing once it has seen a request of this size.
  std::shared_ptr<const plan::Plan> find(const plan::Request& request);
  void add(const plan::Request& request, std::shared_ptr<const plan::Plan> plan);

 private:
  struct Entry {
    std::vector<int64_t> key;
    std::shared_ptr<const plan::Plan> plan;
  };

  /// Spells out the feeds with their dtypes and shapes, the fetches and the targets.
  const std::vector<int64_t>& key_of(const plan::Request& request);

  size_t capacity_;
  /// The most recently used comes first.
  std::vector<Entry> entries_;
  std::vector<int64_t> key_;
};

}  // namespace gradweave
