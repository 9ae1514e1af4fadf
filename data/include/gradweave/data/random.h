#pragma once

#include <cstdint>
#include <vector>

namespace gradweave {

/// Random numbers for shuffling and augmenting. Unlike <random>'s distributions, they are the same with every
/// standard library, so a saved place in the data means the same everywhere.
class Random {
 public:
  explicit Random(uint64_t seed) : state_(seed) {}

  uint64_t bits();
  /// From 0 up to but without `limit`, which must be positive.
  int64_t below(int64_t limit);
  /// From 0 up to but without 1.
  double uniform();
  /// With mean 0 and standard deviation 1.
  double normal();
  /// The numbers below `count`, in random order.
  std::vector<int64_t> permutation(int64_t count);

 private:
  uint64_t state_;
};

}  // namespace gradweave
