#include <gradweave/data/random.h>

#include <cmath>
#include <numbers>
#include <numeric>

#include "core/fail.h"

namespace gradweave {

// SplitMix64. Saved places in the data depend on these exact numbers.
uint64_t Random::bits() {
  uint64_t mixed = state_ += 0x9E3779B97F4A7C15;
  mixed = (mixed ^ (mixed >> 30)) * 0xBF58476D1CE4E5B9;
  mixed = (mixed ^ (mixed >> 27)) * 0x94D049BB133111EB;
  return mixed ^ (mixed >> 31);
}

int64_t Random::below(int64_t limit) {
  if (limit <= 0) fail("Random::below needs a positive limit, not {}", limit);
  // The bias is below limit / 2^64, which no data set is large enough to show.
  return static_cast<int64_t>(bits() % static_cast<uint64_t>(limit));
}

double Random::uniform() { return static_cast<double>(bits() >> 11) * 0x1p-53; }

double Random::normal() {
  const double radius = std::sqrt(-2 * std::log(1 - uniform()));
  return radius * std::cos(2 * std::numbers::pi * uniform());
}

std::vector<int64_t> Random::permutation(int64_t count) {
  if (count < 0) fail("there is no permutation of {} numbers", count);
  std::vector<int64_t> order(count);
  std::iota(order.begin(), order.end(), 0);
  for (int64_t last = count - 1; last > 0; --last) std::swap(order[last], order[below(last + 1)]);
  return order;
}

}  // namespace gradweave
