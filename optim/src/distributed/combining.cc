#include "distributed/combining.h"

#include <gradweave/ops.h>
#include <gradweave/ops/table.h>

#include "core/control.h"
#include "core/fail.h"

namespace gradweave {
namespace {

/// How many rows of this rank's batch went into `values`, or 1 if the graph does not say.
Output rows_behind(const std::vector<Output>& values) {
  const Graph graph = values[0].graph();
  const std::vector<Node> nodes = graph.nodes();
  std::vector<bool> needed(nodes.size());
  for (const Output& value : values) needed[value.node().id()] = true;
  Output first_batch;
  for (size_t id = nodes.size(); id-- > 0;) {
    if (!needed[id]) continue;
    for (const Output& input : nodes[id].inputs()) needed[input.node().id()] = true;
    if (nodes[id].op().kind != OpKind::placeholder || nodes[id].type() == loop_argument_type) continue;
    const Output fed = nodes[id].output();
    if (fed.shape().rank() > 0 && fed.shape()[0] == any) first_batch = fed;
  }
  return first_batch ? dim(first_batch, 0, "rows") : constant(graph, Tensor::scalar(1), "rows");
}

/// On a gradient that has been averaged. No other exchange says that what follows from it is the same
/// everywhere.
constexpr const char* averaged_attr = "_gradweave_averaged";

/// Where a tensor's value comes from. Of a node's inputs, the one that is last in this list decides.
enum class Provenance { constants_and_variables, all_ranks, this_rank };

/// By node id.
std::vector<Provenance> find_origins(const Graph& graph) {
  std::vector<Provenance> origins;
  for (const Node& node : graph.nodes()) {
    const bool is_own = node.op().kind == OpKind::placeholder || node.op().kind == OpKind::random;
    Provenance origin = is_own ? Provenance::this_rank : Provenance::constants_and_variables;
    for (const Output& input : node.inputs()) origin = std::max(origin, origins[input.node().id()]);
    origins.push_back(node.attrs().contains(averaged_attr) ? Provenance::all_ranks : origin);
  }
  return origins;
}

}  // namespace

std::vector<Output> combine(const World& world, std::vector<Output> values, Combine how) {
  for (const Output& value : values) {
    if (!is_floating(value.dtype()))
      fail("ranks can average float32 or float64, but '{}' is {}", value.name(), value.dtype());
  }
  detail::Ranks* ranks = detail::Ranks::of(world);
  if (!ranks || values.empty()) return values;

  const Scope scope = values[0].graph().scope(how == Combine::mean ? "mean_of_ranks" : "sum_of_ranks");
  const Output rows = rows_behind(values);
  for (const DType dtype : {DType::float32, DType::float64}) {
    std::vector<Output> alike = values;
    std::erase_if(alike, [&](const Output& value) { return value.dtype() != dtype; });
    if (alike.empty()) continue;
    const std::vector<Output> combined = ranks->all_reduce(rows, alike, how);
    for (size_t next = 0; Output & value : values) {
      if (value.dtype() == dtype) value = combined[next++];
    }
  }
  return values;
}

std::vector<Gradient> averaged(const World& world, std::vector<Gradient> gradients) {
  if (world.size() == 1) return gradients;
  // Constants count as a rank's own, since each may have built its data into the graph.
  const std::vector<Provenance> origins = find_origins(gradients[0].value.graph());
  const auto is_own = [&](const Output& value) {
    return origins[value.node().id()] != Provenance::all_ranks;
  };
  std::vector<Output> own;
  for (const Gradient& gradient : gradients) {
    if (is_own(gradient.value)) own.push_back(gradient.value);
  }
  const std::vector<Output> means = combine(world, own, Combine::mean);
  for (auto mean = means.begin(); Gradient & gradient : gradients) {
    if (is_own(gradient.value))
      gradient.value = gradient.value.graph()
                           .add(builtin_op("Identity"), {*mean++}, {{averaged_attr, true}}, "averaged")
                           .output();
  }
  return gradients;
}

std::vector<Node> averaged_statistics(const World& world, std::vector<Node> writes) {
  if (world.size() == 1) return writes;
  std::vector<Output> values;
  for (const Node& write : writes) values.push_back(write.input(1));
  const std::vector<Output> means = combine(world, values, Combine::mean);
  for (auto mean = means.begin(); Node & write : writes)
    write = write.graph().add(write.op(), {write.input(0), *mean++}, {}, "move_statistic");
  return writes;
}

}  // namespace gradweave
