// What a session keeps from run to run. Nothing in it ever moves, so plans hold its addresses.
#pragma once

#include <atomic>
#include <mutex>

#include "core/session_access.h"
#include "graph/graph_state.h"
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
  std::shared_ptr<const plan::Recipe> recipe;
  std::vector<const StoredVariable*> variables;
  Tensor value;
  std::function<void(const Buffers&)> compute;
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
  /// The recipe's variables must have been allocated.
  std::shared_ptr<DerivedValue> derived(const std::shared_ptr<const plan::Recipe>& recipe,
                                        const TensorInfo& form, const Kernel& kernel);
  uint64_t& random_counter(uint64_t stream);
  /// Calls `use` while no counter is added. Their values are the caller's to guard.
  void with_random_counters(const std::function<void(RandomCounters&)>& use);

 private:
  std::mutex lock_;
  std::unordered_map<int, StoredVariable> variables_;
  /// By the hash of the recipe.
  std::multimap<uint64_t, std::weak_ptr<DerivedValue>> derived_;
  size_t derived_after_sweep_ = 0;
  RandomCounters random_counters_;
};

}  // namespace gradweave
