#include "events/run_metadata.h"

#include <gradweave/core/op.h>
#include <gradweave/proto/dashboards.pb.h>

#include <cmath>
#include <map>
#include <set>

#include "core/text.h"
#include "graph/board/board_names.h"
#include "wire/messages.h"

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

struct Cost {
  double seconds = 0;
  int64_t bytes = 0;
};

/// By a node's name followed by "/", which keeps all that is drawn inside one scope together.
std::map<std::string, Cost> costs_of(const Profile& profile, const Graph& graph) {
  std::map<std::string, Cost> costs;
  const NewNames shown = names_on_board(graph);
  const auto cost_of = [&](const std::string& name) -> Cost& {
    return costs[(shown.contains(name) ? shown.at(name) : name) + '/'];
  };
  for (const std::string& name : untimed_sources(profile, graph)) cost_of(name) = {};
  for (const ProfileEntry& entry : profile.entries()) {
    const auto shares = static_cast<double>(std::max<int64_t>(entry.calls, 1) * std::ssize(entry.nodes));
    for (const std::string& name : entry.nodes) cost_of(name).seconds += entry.seconds / shares;
    // Only the last node of a fused kernel leaves anything in memory.
    if (!entry.nodes.empty()) cost_of(entry.nodes.back()).bytes += entry.output_bytes;
  }
  return costs;
}

}  // namespace

std::string encode_profile(const Profile& profile, const Graph& graph, double start_time) {
  proto::RunMetadata metadata;
  proto::RunMetadata::DeviceStepStats& device = *metadata.mutable_step_stats()->add_dev_stats();
  device.set_device("/job:localhost/replica:0/task:0/device:CPU:0");
  // TensorBoard times a scope from its first start to its last end. With the nodes end to end in order of
  // name, and not as they ran, that is the sum of their times.
  auto clock = static_cast<int64_t>(start_time * 1e6);
  for (const auto& [scope, cost] : costs_of(profile, graph)) {
    // It draws what took no time as unused.
    const int64_t microseconds = std::max<int64_t>(std::llround(cost.seconds * 1e6), 1);
    proto::NodeExecStats& stats = *device.add_node_stats();
    stats.set_node_name(valid_utf8(scope.substr(0, scope.size() - 1)));
    stats.set_all_start_micros(clock);
    stats.set_op_end_rel_micros(microseconds);
    stats.set_all_end_rel_micros(microseconds);
    clock += microseconds;
    if (cost.bytes == 0) continue;
    proto::NodeExecStats::AllocatorMemoryUsed& memory = *stats.add_memory();
    memory.set_allocator_name("arena");
    memory.set_total_bytes(cost.bytes);
  }
  return to_binary(metadata);
}

}  // namespace gradweave::summary
