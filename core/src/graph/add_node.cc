// Graph::add: checks a new node, infers its outputs and names it. A failure leaves the graph as it was.
#include "core/arithmetic.h"
#include "core/control.h"
#include "core/limit_checks.h"
#include "graph/evaluate.h"
#include "graph/graph_state.h"
#include "tensor/shelf.h"

namespace gradweave {
namespace {

using detail::GraphState;
using detail::Handles;
using detail::largest_tracked_value;
using detail::NodeRecord;

const detail::OpRecord& intern(GraphState& graph, const OpDef& op) {
  const auto [first, last] = graph.ops.equal_range(op.type);
  for (auto entry = first; entry != last; ++entry) {
    const OpDef& known = entry->second.def;
    if (known.infer == op.infer && known.prepare == op.prepare && known.gradient == op.gradient &&
        known.inputs == op.inputs && known.kind == op.kind && known.can_fail == op.can_fail) {
      return entry->second;
    }
  }
  if (op.type.empty() || !op.infer) fail("an OpDef needs a type and a shape rule");
  return graph.ops.emplace(std::string(op.type), op)->second;
}

bool is_tracked(const TensorInfo& info) {
  return (info.dtype == DType::int32 || info.dtype == DType::int64 || info.dtype == DType::boolean) &&
         info.shape.is_known() && info.shape.size() <= largest_tracked_value;
}

Tensor partial_entries(const TensorInfo& info) {
  if (info.partial_value) return info.partial_value;
  return Tensor::of(info.shape, std::vector<int64_t>(info.shape.size(), unknown_entry)).cast(info.dtype);
}

/// Computes small integer outputs as far as the inputs allow, so that shapes made of them are known early.
void track_values(NodeRecord& node, std::vector<TensorInfo> inputs) {
  const OpDef& op = *node.op;
  if (node.outputs.empty() || node.outputs[0].value || node.outputs[0].partial_value || !op.prepare ||
      (op.kind != OpKind::pure && op.kind != OpKind::rearranges) ||
      !std::ranges::all_of(node.outputs, is_tracked)) {
    return;
  }
  bool has_gaps = false;
  for (size_t index = 0; index < inputs.size(); ++index) {
    TensorInfo& input = inputs[index];
    if (input.value) continue;
    // Only the data may have gaps, not the indices that select from it.
    const bool is_data = node.uses[index] == InputUse::data && (index == 0 || !op.can_fail);
    if (op.kind != OpKind::rearranges || !is_data || !is_tracked(input) || input.dtype == DType::boolean)
      return;
    input.value = partial_entries(input);
    has_gaps = true;
  }
  try {
    const std::vector<Tensor> values = evaluate(op, {op.type, node.attrs, inputs, node.outputs});
    for (size_t index = 0; index < values.size(); ++index) {
      const bool is_partial =
          has_gaps && std::ranges::count(values[index].to_vector<int64_t>(), unknown_entry);
      (is_partial ? node.outputs[index].partial_value : node.outputs[index].value) = values[index];
    }
  } catch (const Error&) {
    // The node may never run. If it does, it fails then.
  }
}

void find_written_variables(const GraphState& graph, NodeRecord& node) {
  if (node.op->kind == OpKind::variable) node.variable = node.id;
  for (size_t index = 0; index < node.uses.size(); ++index) {
    if (node.uses[index] != InputUse::update && node.uses[index] != InputUse::overwrite) break;
    const NodeRecord& source = graph.nodes[node.inputs[index].node];
    if (source.variable < 0) fail("input {} must be a variable, not {}", index, graph.describe(source.id));
    if (index == 0) node.variable = source.variable;
    ++node.write_count;
  }
}

void infer(GraphState& graph, const OpDef& op, const std::vector<Output>& inputs, NodeRecord& node) {
  if (graph.finalized) fail("the graph is finalized, so no node can be added; build it before finalize()");
  check_limit(&Limits::graph_nodes, node.id + 1, "a graph of {} nodes", node.id + 1);
  const detail::OpRecord& known = intern(graph, op);
  node.op = &known.def;
  node.needs_feed = op.kind == OpKind::placeholder;
  std::vector<TensorInfo> infos;
  for (const Output& input : inputs) {
    const detail::Edge edge = node.inputs.emplace_back(Handles::edge_in(graph, input));
    infos.push_back(graph.info(edge));
    node.lineage = mix_hash(node.lineage, graph.nodes[edge.node].lineage + edge.output);
  }
  node.uses = known.signature.apply(infos, node.attrs);
  if (op.kind == OpKind::control) {
    const ControlLayout layout(op.type, node.attrs, inputs.size());
    std::ranges::fill(std::span(node.uses).subspan(layout.arguments), InputUse::inner);
  }
  for (const detail::Edge edge : node.outer_inputs()) node.needs_feed |= graph.nodes[edge.node].needs_feed;
  find_written_variables(graph, node);
  node.outputs = op.infer({op.type, node.attrs, infos});
  track_values(node, std::move(infos));
}

/// Seeds of zero ask for a stream of the graph's choice, as in TensorFlow.
void choose_stream(GraphState& graph, NodeRecord& node) {
  const auto given = node.attrs.get<int64_t>("seed2", 0);
  if (node.attrs.get<int64_t>("seed", 0) != 0 || given != 0) {
    graph.given_streams.insert(given);
    return;
  }
  // An imported graph brings the streams along that its original chose.
  const uint64_t lineage = node.lineage;
  do {
    node.lineage = mix_hash(lineage, graph.random_nodes_by_lineage[lineage]++);
  } while (graph.given_streams.contains(static_cast<int64_t>(node.lineage >> 1 | 1)));
  node.attrs.set("seed", static_cast<int64_t>(graph.seed));
  node.attrs.set("seed2", static_cast<int64_t>(node.lineage >> 1 | 1));
}

}  // namespace

Node Graph::add(const OpDef& op, const std::vector<Output>& inputs, Attrs attrs,
                std::string_view name) const {
  GraphState& graph = *state_;
  const detail::ScopeFrame& scope = graph.scopes.back();
  const bool is_full_name = name.ends_with('/');
  const std::string given(is_full_name ? name.substr(0, name.size() - 1) : name.empty() ? op.type : name);

  NodeRecord node;
  node.id = node_count();
  node.name = is_full_name ? given : graph.names.find_free(scope.path + given);
  node.lineage = hash_text(is_full_name ? former_name(graph.notes, given) : scope.written_path + given);
  node.origin = Origin::here();
  node.attrs = std::move(attrs);
  node.control_inputs = scope.control_inputs;
  try {
    check_name(node.name);
    if (graph.node_ids.contains(node.name)) fail("the graph already has a node of this name");
    if (op.type == "Const" && op.kind == OpKind::pure && node.attrs.contains("value"))
      node.attrs.set("value", detail::Shelf::hold(node.attrs.get<Tensor>("value")));
    infer(graph, op, inputs, node);
    if (op.kind == OpKind::random) choose_stream(graph, node);
  } catch (...) {
    rethrow_at_node(op.type, node.name);
  }

  const NodeRecord& stored = graph.nodes.emplace_back(std::move(node));
  graph.names.take(stored.name);
  graph.node_ids.emplace(stored.name, stored.id);
  return Handles::node(state_, stored.id);
}

}  // namespace gradweave
