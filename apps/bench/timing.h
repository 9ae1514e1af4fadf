#pragma once

#include <algorithm>
#include <chrono>
#include <functional>
#include <vector>

namespace gradweave::bench {

/// The median time of `step(index)` in milliseconds, over `seconds` and at least five calls, after five more.
inline double median_ms(double seconds, const std::function<void(size_t)>& step) {
  using Clock = std::chrono::steady_clock;
  constexpr size_t fewest = 5;
  for (size_t index = 0; index < fewest; ++index) step(index);
  std::vector<double> times;
  for (double total = 0; times.size() < fewest || total < 1e3 * seconds; total += times.back()) {
    const Clock::time_point start = Clock::now();
    step(times.size());
    times.push_back(std::chrono::duration<double, std::milli>(Clock::now() - start).count());
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

}  // namespace gradweave::bench
