#include <gradweave/summary/checkpoint.h>

#include "checkpoint/bundle/bundle.h"
#include "checkpoint/folder.h"
#include "checkpoint/safetensors/safetensors.h"
#include "core/fail.h"
#include "wire/messages.h"

namespace gradweave {

Checkpoint::Checkpoint(const std::filesystem::path& path) : reader_(open_safetensors(path)) {
  if (!reader_) reader_ = std::make_shared<BundleReader>(resolve_prefix(path));
}

const std::filesystem::path& Checkpoint::prefix() const { return reader_->prefix(); }
const std::vector<CheckpointEntry>& Checkpoint::entries() const { return reader_->entries(); }
bool Checkpoint::contains(std::string_view key) const { return reader_->find(key) != nullptr; }

Tensor Checkpoint::read(std::string_view key) const {
  if (const CheckpointEntry* entry = reader_->find(key)) return reader_->read(*entry);
  const auto similar = std::ranges::find_if(entries(), [&](const CheckpointEntry& entry) {
    return entry.key.find(key.substr(0, key.rfind(':'))) != std::string::npos;
  });
  fail("the checkpoint '{}' has no tensor '{}'{}", prefix().string(), key,
       similar == entries().end() ? "" : fmt::format("; did you mean '{}'?", similar->key));
}

std::map<std::string, std::string> Checkpoint::variable_names() const {
  const CheckpointEntry* entry = reader_->find("_CHECKPOINTABLE_OBJECT_GRAPH");
  if (!entry) return {};
  proto::TrackableObjectGraph objects;
  if (entry->dtype != DType::string || entry->shape.size() != 1 ||
      !parse_binary(reader_->read(*entry).to_vector<std::string>()[0], objects)) {
    fail("the checkpoint '{}' has an object graph that cannot be parsed", prefix().string());
  }
  std::map<std::string, std::string> names;
  for (const auto& object : objects.nodes()) {
    for (const auto& attribute : object.attributes()) {
      if (!attribute.full_name().empty()) names[attribute.checkpoint_key()] = attribute.full_name();
    }
  }
  return names;
}

}  // namespace gradweave
