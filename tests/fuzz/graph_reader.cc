// Imports a graph, and does what users do next: runs, differentiates, freezes and exports it.
#include <gradweave/ops.h>
#include <gradweave/summary.h>

#include "core/control.h"
#include "graph/onnx/export.h"
#include "graph/tensorflow/export.h"
#include "graphs.h"

namespace fuzz {
namespace {

gw::Tensor some_values(gw::DType dtype, const gw::Shape& shape) {
  std::vector<int64_t> dims = shape.has_rank() ? shape.dims() : std::vector<int64_t>{2, 3};
  std::ranges::replace(dims, gw::any, 2);
  if (dtype == gw::DType::string) return {dtype, gw::Shape(dims)};
  gw::Tensor values(gw::DType::int8, gw::Shape(dims));
  // Integers may be indices, and some reals must be positive.
  const int first = is_floating(dtype) ? 1 : 0;
  for (int place = first; int8_t & value : values.values<int8_t>())
    value = static_cast<int8_t>(place++ % (3 + first));
  return values.cast(dtype);
}

/// The nodes that no other reads, the last first. Those in a loop's body cannot be run from outside.
std::vector<gw::Node> ends_of(const gw::Graph& graph) {
  std::vector<gw::Node> ends = graph.nodes();
  std::vector<bool> is_in_loop(ends.size());
  for (const gw::Node& node : graph.nodes()) {
    std::vector<gw::Output> outer = node.inputs();
    if (node.op().kind == gw::OpKind::control)
      outer.resize(gw::ControlLayout(node.type(), node.attrs(), outer.size()).arguments);
    is_in_loop[node.id()] =
        node.type() == gw::loop_argument_type ||
        std::ranges::any_of(outer, [&](const gw::Output& input) { return is_in_loop[input.node().id()]; });
    if (is_in_loop[node.id()]) ends[node.id()] = {};
    for (const gw::Output& input : node.inputs()) ends[input.node().id()] = {};
    for (const gw::Node& control : node.control_inputs()) ends[control.id()] = {};
  }
  std::erase(ends, gw::Node());
  return {ends.rbegin(), ends.rend()};
}

void run(gw::Session& session, const gw::Feeds& feeds, const std::vector<gw::Node>& nodes) {
  std::vector<gw::Output> outputs;
  for (const gw::Node& node : nodes) {
    for (const gw::Output& output : node.outputs()) outputs.push_back(output);
  }
  const std::vector<gw::Tensor> values = session.run(feeds, outputs, nodes);
  for (size_t index = 0; index < values.size(); ++index) {
    const gw::Output& output = outputs[index];
    require(
        values[index].dtype() == output.dtype() && output.shape().is_compatible_with(values[index].shape()),
        "the value of " + output.name() + " fits its dtype and shape");
    use(values[index]);
  }
}

}  // namespace

void read_graph(std::string_view bytes) {
  const gw::Graph graph = gw::parse_graph(bytes);
  gw::Session tuned(graph, {.threads = 1});
  gw::Session untuned(graph, {.threads = 1, .rewrite = false});
  gw::Feeds feeds;
  std::vector<gw::Output> fed;
  for (const gw::Node& node : graph.nodes()) {
    if (node.type() != "Placeholder" || node.op().kind != gw::OpKind::placeholder) continue;
    feeds.emplace_back(node.output(), some_values(node.output().dtype(), node.output().shape()));
    if (is_floating(node.output().dtype())) fed.push_back(node.output());
  }
  for (const gw::Variable& variable : graph.variables()) {
    const gw::Tensor value = some_values(variable.dtype(), variable.shape());
    for (gw::Session* session : {&tuned, &untuned}) session->set_value(variable, value);
  }

  const std::vector<gw::Node> ends = ends_of(graph);
  if (ends.empty()) throw gw::Error("the graph has nothing to run");
  const bool all_ran = succeeds([&] { run(tuned, feeds, ends); });
  if (all_ran) succeeds([&] { run(untuned, feeds, ends); });
  // One bad node must not hide the others.
  for (int turn = 0, count = graph.node_count(); turn < 6 && !all_ran; ++turn) {
    const int place =
        turn < 3 ? ends[turn % ends.size()].id() : static_cast<int>((bytes.size() * turn * 31) % count);
    succeeds([&] { run(turn % 2 == 0 ? tuned : untuned, feeds, {graph.nodes()[place]}); });
  }
  succeeds([&] {
    const gw::Graph frozen = gw::freeze(tuned, ends[0].outputs());
    gw::serialize_graph(frozen);
    gw::onnx::serialize_model(frozen);
  });
  succeeds([&] {
    run(tuned, feeds, {gw::gradient(ends[0].output(), fed.empty() ? gw::Output() : fed[0]).node()});
  });
  const auto is_restore = [](const gw::Node& node) { return node.type() == "RestoreV2"; };
  if (!all_ran && std::ranges::none_of(graph.nodes(), is_restore)) throw gw::Error("the graph does not run");
}

const Reader graph_reader{"graph", graph_seeds, read_graph, mutate_graph};

}  // namespace fuzz
