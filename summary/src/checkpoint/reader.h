#pragma once

#include <gradweave/summary/checkpoint.h>

#include <algorithm>

namespace gradweave {

/// What is behind a Checkpoint, in either format. Any number of threads may read at once.
class detail::CheckpointReader {
 public:
  virtual ~CheckpointReader() = default;
  static const CheckpointReader& of(const Checkpoint& checkpoint) { return *checkpoint.reader_; }

  const std::filesystem::path& prefix() const { return prefix_; }
  const std::vector<CheckpointEntry>& entries() const { return entries_; }
  /// Null if there is no such key.
  const CheckpointEntry* find(std::string_view key) const {
    const auto entry = std::ranges::lower_bound(entries_, key, {}, &CheckpointEntry::key);
    return entry != entries_.end() && entry->key == key ? &*entry : nullptr;
  }

  virtual Tensor read(const CheckpointEntry& entry) const = 0;
  /// `into` has the entry's dtype and shape.
  virtual void read(const CheckpointEntry& entry, Tensor& into) const = 0;
  /// Throws if `read` would, but holds only a little of the data at a time.
  virtual void verify(const CheckpointEntry& entry) const = 0;

 protected:
  explicit CheckpointReader(std::filesystem::path prefix) : prefix_(std::move(prefix)) {}

  std::filesystem::path prefix_;
  /// Sorted by key.
  std::vector<CheckpointEntry> entries_;
};

}  // namespace gradweave
