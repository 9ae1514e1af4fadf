#pragma once

#include <bit>
#include <cstdint>
#include <string_view>
#include <vector>

namespace gradweave::plan {

inline uint64_t hash_bytes(const void* data, size_t count) {
  return std::hash<std::string_view>()({static_cast<const char*>(data), count});
}

/// Finds the first of numbered things that equal one another.
class Originals {
 public:
  explicit Originals(size_t most_things) : entries_(std::bit_ceil(most_things + most_things / 2 + 1)) {}

  /// The number of an earlier thing that `is_same`, or else `number`, which is then noted.
  template <class IsSame>
  int find_or_add(uint64_t hash, int number, const IsSame& is_same) {
    // Comparing all that share a hash would take quadratic time.
    constexpr int most_candidates = 64;
    const auto mark = static_cast<uint32_t>(hash >> 32);
    for (int candidates = 0; candidates < most_candidates; ++hash) {
      Entry& entry = entries_[hash & (entries_.size() - 1)];
      if (entry.number < 0) {
        entry = {mark, number};
        break;
      }
      if (entry.mark != mark) continue;
      if (is_same(entry.number)) return entry.number;
      ++candidates;
    }
    return number;
  }

 private:
  struct Entry {
    uint32_t mark = 0;
    int number = -1;
  };

  std::vector<Entry> entries_;
};

}  // namespace gradweave::plan
