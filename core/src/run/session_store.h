// What a session keeps from run to run. Nothing in it ever moves, so plans hold its addresses.
#pragma once

#include <atomic>
#include <mutex>

#include "core/session_access.h"
#include "graph/graph_state.h"
#include "plan/preparation.h"
#include "plan/recipe.h"

namespace gradweave {

struct StoredVariable {
  int node = 0;
  Tensor value;
  bool initialized = false;
  /// Grows with every write.
  uint64_t version = 1;
};

/// A steady value, such as packed weights, shared by all plans that need it.
struct DerivedValue {
  plan::Recipe recipe;
  std::vector<const StoredVariable*> variables;
  Tensor value;
  plan::Preparation preparation;
  bool replaces_constant = false;
  /// What `source_version` was when `value` was computed.
  std::atomic<uint64_t> version = 0;
  std::mutex refresh;

  /// Grows with every write to one of the variables.
  uint64_t source_version() const {
    uint64_t sum = 1;
    for (const StoredVariable* variable : variables) sum += variable->version;
    return sum;
  }
};

/// Any number of threads may use it at once.
class SessionStore {
 public:
  /// Allocates the variable on first use.
  StoredVariable& variable(const detail::NodeRecord& node);
  /// Null unless a plan holds the recipe's value.
  std::shared_ptr<DerivedValue> find(const plan::Recipe& recipe);
  /// As `find`, but adds the value if it is not there.
  std::shared_ptr<DerivedValue> keep(plan::Recipe recipe, plan::Preparation preparation);
  /// Allocates the value on first use.
  void* data_of(DerivedValue& derived, const TensorInfo& form);
  uint64_t& random_counter(uint64_t stream);
  /// Calls `use` while no counter is added. Their values are the caller's to guard.
  void with_random_counters(const std::function<void(RandomCounters&)>& use);

 private:
  std::shared_ptr<DerivedValue> find_locked(const plan::Recipe& recipe, uint64_t hash) const;

  std::mutex lock_;
  std::unordered_map<int, StoredVariable> variables_;
  /// By the hash of the recipe.
  std::multimap<uint64_t, std::weak_ptr<DerivedValue>> derived_;
  size_t derived_after_sweep_ = 0;
  RandomCounters random_counters_;
};

}  // namespace gradweave
