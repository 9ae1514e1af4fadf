#include "run/session_store.h"

#include "core/fail.h"

namespace gradweave {

StoredVariable& SessionStore::variable(const detail::NodeRecord& node) {
  StoredVariable& stored = variables_[node.id];
  if (stored.value) return stored;
  try {
    stored = {node.id, Tensor::uninitialized(node.outputs[0].dtype, node.outputs[0].shape)};
  } catch (...) {
    rethrow_at_node(node.op->type, node.name);
  }
  return stored;
}

std::shared_ptr<DerivedValue> SessionStore::derived(const Tensor& source, const StoredVariable* variable,
                                                    const std::string& derivation, const TensorInfo& form) {
  const std::pair key(source.data(), derivation);
  if (const auto entry = derived_.find(key); entry != derived_.end()) {
    if (std::shared_ptr<DerivedValue> shared = entry->second.lock()) return shared;
  }
  if (derived_.size() >= 2 * derived_after_sweep_) {
    std::erase_if(derived_, [](const auto& entry) { return entry.second.expired(); });
    derived_after_sweep_ = derived_.size();
  }
  auto created = std::make_shared<DerivedValue>();
  created->source = source;
  created->variable = variable;
  created->value = Tensor::uninitialized(form.dtype, form.shape);
  derived_[key] = created;
  return created;
}

}  // namespace gradweave
