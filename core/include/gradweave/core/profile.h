#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

namespace gradweave {

/// What one kernel cost, summed over the profiled runs.
struct ProfileEntry {
  /// The op's type, or the name of a fused kernel.
  std::string kernel;
  /// The nodes that it computes, in order of creation.
  std::vector<std::string> nodes;
  int64_t calls = 0;
  double seconds = 0;
  /// Arithmetic of the textbook algorithm, so a cleverer one can seem to exceed the processor's peak.
  double flops = 0;
  /// The size of its outputs in one call.
  int64_t output_bytes = 0;
  /// With `RunOptions::time_tasks`: the tasks that it was cut into, and its time if each of the session's
  /// threads had a core, and neither waited for memory nor for the others' signals.
  int64_t tasks = 0;
  double team_seconds = 0;
  /// `Node::line` of its first node.
  std::string line = {};
};

/// The memory that a run works with.
struct ProfileMemory {
  /// The variables and constants that it reads, but for those that are kept only in packed form.
  int64_t weight_bytes = 0;
  /// What the session keeps of them in another form, such as packed weights.
  int64_t derived_bytes = 0;
  /// Its intermediate values at their peak, with the kernels' scratch. Each concurrent run has its own.
  int64_t arena_bytes = 0;
  /// The most scratch that one kernel takes.
  int64_t scratch_bytes = 0;
};

/// Collects the time of each kernel in the runs that it is passed to. For one thread at a time.
class Profile {
 public:
  /// In the order in which the kernels first ran.
  const std::vector<ProfileEntry>& entries() const { return entries_; }
  /// Adds to the entry with the same kernel and nodes.
  void add(ProfileEntry entry);
  /// The largest of each figure over the runs.
  const ProfileMemory& memory() const { return memory_; }
  void add_memory(const ProfileMemory& run);
  /// The entries' `team_seconds` for one call of each.
  double team_seconds() const;
  /// The `rows` slowest kernels, with time per call, share and GFLOP/s. Where tasks were timed, the times are
  /// the team's, and each row has its tasks.
  std::string table(size_t rows = 25) const;
  /// The same with one row for each kind of kernel, whose time is that of one call of all its steps.
  std::string table_by_kernel(size_t rows = 25) const;

 private:
  std::vector<ProfileEntry> entries_;
  ProfileMemory memory_;
  std::unordered_map<std::string, size_t> places_;
};

}  // namespace gradweave
