#pragma once

#include <map>
#include <set>

#include "core/arithmetic.h"
#include "tensor/memory.h"

namespace gradweave::plan {

/// Hands out offsets in an arena that does not exist yet: the best fit among the gaps, or else the end.
class ArenaLayout {
 public:
  struct Block {
    int64_t offset = 0;
    int64_t bytes = 0;
  };

  Block take(int64_t bytes) {
    constexpr auto alignment = static_cast<int64_t>(memory_alignment);
    bytes = checked_sum(bytes, alignment - 1) / alignment * alignment;
    if (bytes == 0) return {};
    const auto fit = by_size_.lower_bound({bytes, 0});
    if (fit == by_size_.end()) {
      const Block block{top_, bytes};
      top_ = checked_sum(top_, bytes);
      size_ = std::max(size_, top_);
      return block;
    }
    const auto [room, offset] = *fit;
    forget_gap(offset);
    if (room > bytes) remember_gap({offset + bytes, room - bytes});
    return {offset, bytes};
  }

  void give_back(Block block) {
    if (block.bytes == 0) return;
    if (by_offset_.contains(block.offset + block.bytes))
      block.bytes += forget_gap(block.offset + block.bytes);
    if (auto below = by_offset_.lower_bound(block.offset); below != by_offset_.begin()) {
      const auto [offset, bytes] = *--below;
      if (offset + bytes == block.offset) block = {offset, block.bytes + forget_gap(offset)};
    }
    if (block.offset + block.bytes == top_) {
      top_ = block.offset;
    } else {
      remember_gap(block);
    }
  }

  int64_t size() const { return size_; }

 private:
  void remember_gap(Block gap) {
    by_offset_[gap.offset] = gap.bytes;
    by_size_.emplace(gap.bytes, gap.offset);
  }
  int64_t forget_gap(int64_t offset) {
    const int64_t bytes = by_offset_.extract(offset).mapped();
    by_size_.erase({bytes, offset});
    return bytes;
  }

  std::map<int64_t, int64_t> by_offset_;
  std::set<std::pair<int64_t, int64_t>> by_size_;
  int64_t top_ = 0;
  int64_t size_ = 0;
};

}  // namespace gradweave::plan
