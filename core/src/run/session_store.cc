#include "run/session_store.h"

#include "core/fail.h"

namespace gradweave {

StoredVariable& SessionStore::variable(const detail::NodeRecord& node) {
  const std::lock_guard lock(lock_);
  StoredVariable& stored = variables_[node.id];
  if (stored.value) return stored;
  try {
    stored = {node.id, Tensor::uninitialized(node.outputs[0].dtype, node.outputs[0].shape)};
  } catch (...) {
    rethrow_at_node(node.op->type, node.name, node.origin);
  }
  return stored;
}

uint64_t& SessionStore::random_counter(uint64_t stream) {
  const std::lock_guard lock(lock_);
  return random_counters_[stream];
}

void SessionStore::with_random_counters(const std::function<void(RandomCounters&)>& use) {
  const std::lock_guard lock(lock_);
  use(random_counters_);
}

std::shared_ptr<DerivedValue> SessionStore::derived(const std::shared_ptr<const plan::Recipe>& recipe,
                                                    const TensorInfo& form, const Kernel& kernel) {
  const uint64_t key = recipe->hash();
  const std::lock_guard lock(lock_);
  for (auto [entry, end] = derived_.equal_range(key); entry != end; ++entry) {
    std::shared_ptr<DerivedValue> shared = entry->second.lock();
    if (shared && *shared->recipe == *recipe) return shared;
  }
  if (derived_.size() >= 2 * derived_after_sweep_) {
    std::erase_if(derived_, [](const auto& entry) { return entry.second.expired(); });
    derived_after_sweep_ = derived_.size();
  }
  auto created = std::make_shared<DerivedValue>();
  created->recipe = recipe;
  created->compute = kernel.run;
  for (const int node : recipe->variables) created->variables.push_back(&variables_.at(node));
  created->value = Tensor::uninitialized(form.dtype, form.shape);
  derived_.emplace(key, created);
  return created;
}

}  // namespace gradweave
