#pragma once

#include <algorithm>
#include <cstdint>

namespace gradweave {

/// How many threads `parallel_for` may use here. Only work whose every result gets the same arithmetic
/// however it is cut may be cut by this number.
int worker_count();

/// For such work: a task's size, from the one that suits a team of two. A large team needs more tasks.
inline int64_t grain_for_team(int64_t usual) {
  return std::max<int64_t>(usual / std::clamp(worker_count() / 2, 1, 8), 1);
}

}  // namespace gradweave
