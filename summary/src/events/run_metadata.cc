#include "events/run_metadata.h"

#include <gradweave/core/op.h>
#include <gradweave/proto/dashboards.pb.h>

#include <cmath>
#include <set>

#include "format/text.h"

namespace gradweave::summary {
namespace {

/// The placeholders, variables and views that the timed nodes read.
std::set<std::string> untimed_sources(const Profile& profile, const Graph& graph) {
  std::vector<Node> pending;
  for (const ProfileEntry& entry : profile.entries()) {
    for (const std::string& name : entry.nodes) {
      if (graph.contains(name)) pending.push_back(graph.node(name));
    }
  }
  std::set<std::string> names;
  while (!pending.empty()) {
    const std::vector<Output> inputs = pending.back().inputs();
    pending.pop_back();
    for (const Output& input : inputs) {
      const OpKind kind = input.node().op().kind;
      const bool has_kernel = kind != OpKind::placeholder && kind != OpKind::variable && kind != OpKind::view;
      if (!has_kernel && names.insert(input.node().name()).second) pending.push_back(input.node());
    }
  }
  return names;
}

}  // namespace

std::string encode_profile(const Profile& profile, const Graph& graph, double start_time) {
  proto::RunMetadata metadata;
  proto::RunMetadata::DeviceStepStats& device = *metadata.mutable_step_stats()->add_dev_stats();
  device.set_device("/job:localhost/replica:0/task:0/device:CPU:0");
  auto clock = static_cast<int64_t>(start_time * 1e6);
  const auto add_node = [&](const std::string& name, double seconds) {
    // TensorBoard draws what took no time as unused.
    const int64_t microseconds = std::max<int64_t>(std::llround(seconds * 1e6), 1);
    proto::NodeExecStats* stats = device.add_node_stats();
    stats->set_node_name(valid_utf8(name));
    stats->set_all_start_micros(clock);
    stats->set_op_end_rel_micros(microseconds);
    stats->set_all_end_rel_micros(microseconds);
    clock += microseconds;
    return stats;
  };

  for (const std::string& name : untimed_sources(profile, graph)) add_node(name, 0);
  for (const ProfileEntry& entry : profile.entries()) {
    const auto shares = static_cast<double>(std::max<int64_t>(entry.calls, 1) * std::ssize(entry.nodes));
    for (const std::string& node : entry.nodes) {
      proto::NodeExecStats& stats = *add_node(node, entry.seconds / shares);
      stats.set_timeline_label(valid_utf8(entry.kernel));
      // Only the last node of a fused kernel leaves anything in memory.
      if (&node != &entry.nodes.back()) continue;
      proto::NodeExecStats::AllocatorMemoryUsed& memory = *stats.add_memory();
      memory.set_allocator_name("arena");
      memory.set_total_bytes(entry.output_bytes);
    }
  }
  return to_binary(metadata);
}

}  // namespace gradweave::summary
