#include "system/cpu_budget.h"

#include <omp.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <fstream>

namespace gradweave {
namespace {

/// cgroup v2 has "quota period" in one file, with "max" for no quota; v1 has two files, and -1.
std::optional<int> quota_in(const std::string& folder) {
  long long quota = 0;
  long long period = 0;
  if (!(std::ifstream(folder + "/cpu.max") >> quota >> period)) {
    std::ifstream(folder + "/cpu.cfs_quota_us") >> quota;
    std::ifstream(folder + "/cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>(std::clamp<long long>(quota / period, 1, INT_MAX));
}

int allowed_cpus() {
  // Where OpenMP binds its threads, it has narrowed the caller's mask, and only it knows the first one.
  cpu_set_t mask{};
  if (omp_get_proc_bind() != omp_proc_bind_false || sched_getaffinity(0, sizeof(mask), &mask) != 0)
    return omp_get_num_procs();
  return CPU_COUNT(&mask);
}

}  // namespace

std::optional<int> cgroup_cpu_quota(const std::string& root) {
  std::optional<int> smallest;
  std::ifstream memberships(root + "/proc/self/cgroup");
  // Each line is "id:controllers:/path"; v2 has no controllers.
  for (std::string line; std::getline(memberships, line);) {
    const size_t first = line.find(':');
    const size_t second = line.find(':', first + 1);
    if (second == std::string::npos) continue;
    const std::string controllers = line.substr(first + 1, second - first - 1);
    if (!controllers.empty() && (',' + controllers + ',').find(",cpu,") == std::string::npos) continue;

    // Every ancestor's quota binds. In a container, only the topmost folder may be visible.
    const std::string mount = root + (controllers.empty() ? "/sys/fs/cgroup" : "/sys/fs/cgroup/cpu");
    for (std::string path = line.substr(second + 1);; path.resize(path.rfind('/'))) {
      if (const std::optional<int> quota = quota_in(mount + path)) {
        smallest = std::min(*quota, smallest.value_or(INT_MAX));
      }
      if (path.find('/') == std::string::npos) break;
    }
  }
  return smallest;
}

int usable_cores() {
  static const int quota = cgroup_cpu_quota().value_or(INT_MAX);
  static const int cores = std::clamp(static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN)), 1, quota);
  return cores;
}

int default_thread_count() { return std::min({allowed_cpus(), omp_get_max_threads(), usable_cores()}); }

}  // namespace gradweave
