#include <fmt/ranges.h>

#include <set>

#include "core/fail.h"
#include "core/layout_hint.h"
#include "core/structural_ops.h"
#include "plan/passes.h"

namespace gradweave::plan {
namespace {

using detail::Edge;
using detail::GraphState;
using detail::NodeRecord;

/// For each selected node, the node that first needed it, or -1 if the caller asked for it.
using NeededBy = std::unordered_map<int, int>;

std::map<Edge, size_t> places_of_feeds(const GraphState& graph, const Request& request) {
  std::map<Edge, size_t> places;
  for (size_t place = 0; const Edge edge : request.fed) {
    if (!places.emplace(edge, place++).second)
      fail("{}: is fed twice; give it one value", graph.describe(edge.node));
  }
  return places;
}

NeededBy walk_back(const GraphState& graph, const Request& request, const std::map<Edge, size_t>& feeds) {
  NeededBy needed_by;
  std::vector<int> pending;
  const auto need = [&](int node, int reader) {
    if (needed_by.emplace(node, reader).second) pending.push_back(node);
  };
  const auto need_tensor = [&](Edge edge, int reader) {
    if (!feeds.contains(edge)) need(edge.node, reader);
  };
  const auto need_effect = [&](int node, int reader) {
    const NodeRecord& record = graph.nodes[node];
    if ((record.outputs.size() != 1 && !can_run_between_stages(record)) || !feeds.contains({node, 0}))
      need(node, reader);
  };

  for (const Edge fetch : request.fetches) need_tensor(fetch, -1);
  for (const int target : request.targets) need_effect(target, -1);
  while (!pending.empty()) {
    const NodeRecord& node = graph.nodes[pending.back()];
    pending.pop_back();
    for (const Edge input : node.outer_inputs()) need_tensor(input, node.id);
    for (const int control : node.control_inputs) need_effect(control, node.id);
  }
  return needed_by;
}

std::string explain_need(const GraphState& graph, const NeededBy& needed_by, int placeholder) {
  std::vector<int> chain;
  for (int node = needed_by.at(placeholder); node >= 0; node = needed_by.at(node)) chain.push_back(node);
  if (chain.empty()) return "it was asked for";
  std::string text = graph.describe(chain.back()) + " needs it";
  if (chain.size() > 1) text += fmt::format(" through '{}'", graph.nodes[chain[chain.size() - 2]].name);
  if (chain.size() > 2) text += fmt::format(" and '{}'", graph.nodes[chain[0]].name);
  return text;
}

/// By type: one such node that the run needs, or that lies in a body.
std::map<std::string_view, int> unsupported_among(const GraphState& graph, const Selection& selection) {
  std::map<std::string_view, int> found;
  std::vector<int> pending = selection.nodes;
  for (std::unordered_set<int> seen(pending.begin(), pending.end()); !pending.empty();) {
    const NodeRecord& node = graph.nodes[pending.back()];
    pending.pop_back();
    if (node.op->kind == OpKind::unsupported) found[node.op->type] = node.id;
    for (const Edge input : node.inputs) {
      if (!selection.feeds.contains(input) && seen.insert(input.node).second) pending.push_back(input.node);
    }
  }
  return found;
}

/// The results of unsupported nodes from which on the run needs no other such node.
std::vector<std::string> ways_around(const GraphState& graph, const Selection& selection,
                                     const Request& request) {
  std::set<Edge> cut;
  std::unordered_set<int> needed(request.targets.begin(), request.targets.end());
  const auto need = [&](Edge edge) {
    if (selection.feeds.contains(edge)) return;
    if (graph.nodes[edge.node].op->kind == OpKind::unsupported) cut.insert(edge);
    needed.insert(edge.node);
  };
  for (const Edge fetch : request.fetches) {
    if (graph.nodes[fetch.node].op->kind != OpKind::unsupported) need(fetch);
  }
  for (auto id = selection.nodes.rbegin(); id != selection.nodes.rend(); ++id) {
    if (needed.contains(*id) && graph.nodes[*id].op->kind != OpKind::unsupported)
      std::ranges::for_each(graph.nodes[*id].outer_inputs(), need);
  }
  std::vector<std::string> names;
  for (const Edge edge : cut)
    names.push_back(fmt::format("'{}:{}'", graph.nodes[edge.node].name, edge.output));
  return names;
}

void check_supported(const GraphState& graph, const Selection& selection, const Request& request) {
  const auto is_unsupported = [&](int id) { return graph.nodes[id].op->kind == OpKind::unsupported; };
  if (std::ranges::none_of(selection.nodes, is_unsupported)) return;
  std::vector<std::string> missing;
  for (const auto& [type, id] : unsupported_among(graph, selection))
    missing.push_back(graph.nodes[id].attrs.get(refusal_attr, graph.describe(id)));
  constexpr size_t most_feeds = 4;
  const std::vector<std::string> feeds = ways_around(graph, selection, request);
  fail("this run needs ops that gradweave cannot run: {}{}", fmt::join(missing, ", "),
       feeds.empty() || feeds.size() > most_feeds
           ? ""
           : fmt::format(". Feed {} to run what comes after them", fmt::join(feeds, " and ")));
}

void check_fed(const GraphState& graph, const std::vector<int>& nodes, const NeededBy& needed_by) {
  constexpr int most_explained = 10;
  std::string unfed;
  int unfed_count = 0;
  Origin first;
  for (const int id : nodes) {
    const NodeRecord& node = graph.nodes[id];
    if (node.op->kind == OpKind::placeholder && ++unfed_count <= most_explained) {
      if (!first) first = node.origin;
      unfed += fmt::format("{}{} ({} {}) was not fed: {}", unfed.empty() ? "" : "; ", graph.describe(id),
                           node.outputs[0].dtype, node.outputs[0].shape, explain_need(graph, needed_by, id));
    }
  }
  if (unfed_count > most_explained) unfed += fmt::format("; nor were {} more", unfed_count - most_explained);
  if (unfed_count > 0)
    fail_at(first, "{}; add {} to the run's feeds", unfed, unfed_count == 1 ? "it" : "them");
}

void find_deciding_values(const GraphState& graph, Selection& selection) {
  for (auto id = selection.nodes.rbegin(); id != selection.nodes.rend(); ++id) {
    const NodeRecord& node = graph.nodes[*id];
    const bool decides = selection.deciding_nodes.contains(node.id);
    for (size_t index = 0; index < node.inputs.size(); ++index) {
      if (node.uses[index] != InputUse::constant && !(decides && node.uses[index] == InputUse::data))
        continue;
      if (const auto feed = selection.feeds.find(node.inputs[index]); feed != selection.feeds.end()) {
        selection.deciding_feeds.insert(feed->second);
      } else {
        selection.deciding_nodes.insert(node.inputs[index].node);
      }
    }
  }
}

std::vector<int> ungroup(const GraphState& graph, std::span<const int> targets, const NeededBy& selected) {
  std::vector<int> pending(targets.begin(), targets.end());
  std::set<int> seen;
  std::vector<int> members;
  while (!pending.empty()) {
    const NodeRecord& node = graph.nodes[pending.back()];
    pending.pop_back();
    if (!selected.contains(node.id) || !seen.insert(node.id).second) continue;
    if (node.op->kind == OpKind::no_op) {
      pending.insert(pending.end(), node.control_inputs.begin(), node.control_inputs.end());
    } else {
      members.push_back(node.id);
    }
  }
  return members;
}

}  // namespace

void check_feeds(const GraphState& graph, const Request& request) {
  for (size_t place = 0; place < request.feeds.size(); ++place) {
    const Edge edge = request.fed[place];
    const Tensor& value = request.feeds[place].value;
    const TensorInfo& wanted = graph.info(edge);
    if (value.dtype() != wanted.dtype) {
      fail_at(graph.nodes[edge.node].origin,
              "{}: needs {}, but was fed {}; cast the value, or declare the dtype that it has",
              graph.describe(edge.node), wanted.dtype, value.dtype());
    }
    if (!wanted.shape.is_compatible_with(value.shape())) {
      const std::string_view hint = layout_hint(value.shape(), wanted.shape);
      fail_at(graph.nodes[edge.node].origin, "{}: needs the shape {}, but was fed {}{}",
              graph.describe(edge.node), wanted.shape, value.shape(),
              hint.empty() ? "; reshape the value, or declare gw::any for a size that varies" : hint);
    }
  }
}

Selection prune(const GraphState& graph, const Request& request) {
  Selection selection;
  selection.feeds = places_of_feeds(graph, request);
  const NeededBy needed_by = walk_back(graph, request, selection.feeds);
  for (const auto& [node, reader] : needed_by) selection.nodes.push_back(node);
  std::ranges::sort(selection.nodes);
  check_supported(graph, selection, request);
  check_fed(graph, selection.nodes, needed_by);
  find_deciding_values(graph, selection);
  selection.targets = ungroup(graph, request.targets, needed_by);
  return selection;
}

}  // namespace gradweave::plan
