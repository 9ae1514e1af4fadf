// What a session keeps from run to run. Nothing in it ever moves, so plans hold its addresses.
#pragma once

#include <atomic>
#include <mutex>

#include "core/session_access.h"
#include "graph/graph_state.h"

namespace gradweave {

struct StoredVariable {
  int node = 0;
  Tensor value;
  bool initialized = false;
  /// Grows with every write.
  uint64_t version = 1;
};

/// Another form of a constant or variable, such as packed weights, shared by all plans that need it.
struct DerivedValue {
  /// Keeps the source's address, which identifies this entry, from being reused.
  Tensor source;
  /// Null if the source is a constant.
  const StoredVariable* variable = nullptr;
  Tensor value;
  /// The source's version when `value` was computed.
  std::atomic<uint64_t> version = 0;
  std::mutex refresh;

  uint64_t source_version() const { return variable ? variable->version : 1; }
};

/// The caller keeps two threads from using it at once.
class SessionStore {
 public:
  /// Allocates the variable on first use.
  StoredVariable& variable(const detail::NodeRecord& node);
  std::shared_ptr<DerivedValue> derived(const Tensor& source, const StoredVariable* variable,
                                        const std::string& derivation, const TensorInfo& form);
  RandomCounters& random_counters() { return random_counters_; }

 private:
  std::unordered_map<int, StoredVariable> variables_;
  std::map<std::pair<const void*, std::string>, std::weak_ptr<DerivedValue>> derived_;
  size_t derived_after_sweep_ = 0;
  RandomCounters random_counters_;
};

}  // namespace gradweave
