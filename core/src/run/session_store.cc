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

std::shared_ptr<DerivedValue> SessionStore::find_locked(const plan::Recipe& recipe, uint64_t hash) const {
  for (auto entry = derived_.lower_bound(hash); entry != derived_.end() && entry->first == hash; ++entry) {
    std::shared_ptr<DerivedValue> shared = entry->second.lock();
    if (shared && shared->recipe == recipe) return shared;
  }
  return nullptr;
}

std::shared_ptr<DerivedValue> SessionStore::find(const plan::Recipe& recipe) {
  const uint64_t hash = recipe.hash();
  const std::lock_guard lock(lock_);
  return find_locked(recipe, hash);
}

std::shared_ptr<DerivedValue> SessionStore::keep(plan::Recipe recipe, plan::Preparation preparation) {
  const uint64_t hash = recipe.hash();
  const std::lock_guard lock(lock_);
  if (std::shared_ptr<DerivedValue> shared = find_locked(recipe, hash)) return shared;
  if (derived_.size() >= 2 * derived_after_sweep_) {
    std::erase_if(derived_, [](const auto& entry) { return entry.second.expired(); });
    derived_after_sweep_ = derived_.size();
  }
  auto created = std::make_shared<DerivedValue>();
  for (const int node : recipe.variables) created->variables.push_back(&variables_[node]);
  created->recipe = std::move(recipe);
  created->replaces_constant = preparation.can_replace_source();
  created->preparation = std::move(preparation);
  derived_.emplace(hash, created);
  return created;
}

void* SessionStore::data_of(DerivedValue& derived, const TensorInfo& form) {
  const std::lock_guard lock(lock_);
  if (!derived.value) derived.value = Tensor::uninitialized(form.dtype, form.shape);
  return derived.value.data();
}

}  // namespace gradweave
