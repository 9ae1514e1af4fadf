#pragma once

#include <optional>
#include <string>

namespace gradweave {

/// The whole CPUs that the process's cgroups allow, at least 1, if they set a quota. `root` stands for "/".
std::optional<int> cgroup_cpu_quota(const std::string& root = "");

/// The smallest of the affinity mask, the cgroup quota and OMP_NUM_THREADS.
int default_thread_count();
/// What all threads of the process could use together, wherever the caller is bound.
int usable_cores();

}  // namespace gradweave
