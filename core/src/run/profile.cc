#include <fmt/core.h>
#include <gradweave/core/profile.h>

#include <algorithm>

namespace gradweave {

void Profile::add(ProfileEntry entry) {
  std::string key = entry.kernel;
  for (const std::string& node : entry.nodes) key += ' ' + node;
  const auto [place, is_new] = places_.try_emplace(std::move(key), entries_.size());
  if (is_new) {
    entries_.push_back(std::move(entry));
    return;
  }
  ProfileEntry& total = entries_[place->second];
  total.calls += entry.calls;
  total.seconds += entry.seconds;
  total.flops += entry.flops;
  total.tasks += entry.tasks;
  total.team_seconds += entry.team_seconds;
  total.output_bytes = std::max(total.output_bytes, entry.output_bytes);
}

void Profile::add_memory(const ProfileMemory& run) {
  for (const auto figure : {&ProfileMemory::weight_bytes, &ProfileMemory::derived_bytes,
                            &ProfileMemory::arena_bytes, &ProfileMemory::scratch_bytes})
    memory_.*figure = std::max(memory_.*figure, run.*figure);
}

double Profile::team_seconds() const {
  double seconds = 0;
  for (const ProfileEntry& entry : entries_) seconds += entry.team_seconds / static_cast<double>(entry.calls);
  return seconds;
}

std::string Profile::table_by_kernel(size_t rows) const {
  Profile kinds;
  for (const ProfileEntry& entry : entries_) {
    const auto [place, is_new] = kinds.places_.try_emplace(entry.kernel, kinds.entries_.size());
    if (is_new) kinds.entries_.push_back({.kernel = entry.kernel, .calls = 1});
    ProfileEntry& kind = kinds.entries_[place->second];
    kind.nodes.insert(kind.nodes.end(), entry.nodes.begin(), entry.nodes.end());
    kind.seconds += entry.seconds / static_cast<double>(entry.calls);
    kind.tasks += entry.tasks / entry.calls;
    kind.team_seconds += entry.team_seconds / static_cast<double>(entry.calls);
    kind.flops += entry.flops / static_cast<double>(entry.calls);
  }
  return kinds.table(rows);
}

std::string Profile::table(size_t rows) const {
  std::vector<ProfileEntry> slowest = entries_;
  for (ProfileEntry& entry : slowest) {
    if (entry.tasks > 0) entry.seconds = entry.team_seconds;
  }
  std::ranges::stable_sort(slowest, std::greater<>(), &ProfileEntry::seconds);
  double total = 0;
  for (const ProfileEntry& entry : slowest) total += entry.seconds;
  slowest.resize(std::min(rows, slowest.size()));

  std::string text =
      fmt::format("{:>10} {:>7} {:>8}  {:<28} {}\n", "ms/call", "share", "GFLOP/s", "kernel", "node");
  for (const ProfileEntry& entry : slowest) {
    const std::string rate = entry.flops > 0 ? fmt::format("{:.0f}", entry.flops / entry.seconds / 1e9) : "";
    std::string nodes = entry.nodes.empty() ? "" : entry.nodes[0];
    if (entry.nodes.size() > 1) nodes += fmt::format(" and {} more", entry.nodes.size() - 1);
    if (entry.tasks > 0) nodes += fmt::format(", in {} tasks", entry.tasks / entry.calls);
    if (!entry.line.empty()) nodes += fmt::format(", at {}", entry.line);
    text += fmt::format("{:>10.4f} {:>6.1f}% {:>8}  {:<28} {}\n",
                        1e3 * entry.seconds / static_cast<double>(entry.calls), 100 * entry.seconds / total,
                        rate, entry.kernel, nodes);
  }
  return text;
}

}  // namespace gradweave
