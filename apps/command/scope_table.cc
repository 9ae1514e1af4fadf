#include "scope_table.h"

#include <fmt/format.h>

#include <set>
#include <utility>

namespace gradweave::command {
namespace {

std::vector<Node> nodes_of_model(const Graph& graph) {
  std::vector<Node> nodes = graph.nodes();
  std::vector<bool> is_needed(nodes.size());
  // A Model applies its network a second time there.
  const auto is_repetition = [](const NamedTensor& output) { return output.name.starts_with("inference/"); };
  std::vector<NamedTensor> outputs = graph.outputs();
  if (!std::ranges::all_of(outputs, is_repetition)) std::erase_if(outputs, is_repetition);
  for (const NamedTensor& output : outputs) is_needed[output.tensor.node().id()] = true;
  for (size_t id = nodes.size(); id-- > 0;) {
    if (!is_needed[id]) continue;
    for (const Output& input : nodes[id].inputs()) is_needed[input.node().id()] = true;
  }
  std::erase_if(nodes, [&](const Node& node) { return !is_needed[node.id()]; });
  return nodes;
}

/// By id, a copy of each node in a graph whose open sizes are 1, or no node where that does not work.
std::map<int, Node> with_sizes_of_one(const std::vector<Node>& nodes) {
  const Graph graph;
  std::map<int, Node> copies;
  for (const Node& node : nodes) {
    Attrs attrs = node.attrs();
    if (node.op().kind == OpKind::placeholder && node.output().shape().has_rank()) {
      std::vector<int64_t> dims = node.output().shape().dims();
      std::ranges::replace(dims, any, 1);
      attrs.set("shape", Shape(dims));
    }
    Node& copy = copies[node.id()];
    try {
      std::vector<Output> inputs;
      for (const Output& input : node.inputs())
        inputs.push_back(copies[input.node().id()].output(input.index()));
      copy = graph.add(node.op(), inputs, attrs);
    } catch (const Error&) {
      // Its arithmetic stays uncounted.
    }
  }
  return copies;
}

/// A multiplication and an addition for each term of each sum.
double flops_of(const Node& node) {
  if (!node || node.op().kind != OpKind::pure || node.input_count() < 2) return 0;
  const auto size = [](const Output& tensor) {
    return static_cast<double>(std::max<int64_t>(tensor.shape().size(), 0));
  };
  const Shape& second = node.input(1).shape();
  if (!second.is_known() || second.size() == 0) return 0;
  const std::string_view type = node.type();
  if (type == "MatMul" || type.starts_with("BatchMatMul")) {
    const bool is_turned = node.attrs().get("transpose_b", false) || node.attrs().get("adj_y", false);
    return 2 * size(node.output()) * static_cast<double>(second[is_turned ? -1 : -2]);
  }
  if (type == "DepthwiseConv2dNative")
    return 2 * size(node.output()) * static_cast<double>(second[0] * second[1]);
  if (type != "Conv2D" && type != "Conv2DBackpropInput") return 0;
  return 2 * size(type == "Conv2D" ? node.output() : node.input(2)) * size(node.input(1)) /
         static_cast<double>(second[3]);
}

/// By id: how often a run computes the node, which is once unless it follows from a loop's arguments.
std::map<int, double> count_repeats(const std::vector<Node>& nodes, const std::map<int, Node>& sized) {
  // By id, the latest argument that it follows from, and for an argument, its loop.
  std::map<int, int> argument_of, loop_of;
  for (const Node& node : nodes) {
    int& argument = argument_of[node.id()] = node.type() == "LoopArgument" ? node.id() : -1;
    bool is_in_body = false;
    for (const Output& input : node.inputs()) {
      const int source = input.node().id();
      // A loop lists what it reads first, and its own arguments and results after that.
      if (node.type() == "Loop" && input.node().type() == "LoopArgument")
        is_in_body |= loop_of.emplace(source, node.id()).second;
      if (!is_in_body) argument = std::max(argument, argument_of[source]);
    }
  }
  std::map<int, double> repeats;
  for (auto node = nodes.rbegin(); node != nodes.rend(); ++node) {
    double& count = repeats[node->id()] = 1;
    const auto loop = loop_of.find(argument_of[node->id()]);
    if (loop == loop_of.end()) continue;
    // A loop's last output but one has a row for each step.
    const Node& copy = sized.at(loop->second);
    const Shape stacked =
        copy && copy.output_count() > 1 ? copy.output(copy.output_count() - 2).shape() : Shape::unknown();
    count = std::max(repeats[loop->second], 1.0) *
            static_cast<double>(stacked.rank() > 0 ? std::max<int64_t>(stacked[0], 1) : 1);
  }
  return repeats;
}

int64_t parameters_in(const Node& node) {
  const bool is_constant = node.type() == "Const" && node.output().shape().size() > 1;
  if (!is_constant && node.op().kind != OpKind::variable) return 0;
  const Output value = node.output();
  const bool is_quantised =
      (value.dtype() == DType::int8 || value.dtype() == DType::uint8) && value.shape().rank() > 1;
  return is_floating(value.dtype()) || is_quantised ? value.shape().size() : 0;
}

bool lies_in(std::string_view name, std::string_view scope) {
  return scope.empty() ||
         (name.starts_with(scope) && (name.size() == scope.size() || name[scope.size()] == '/'));
}

struct Tally {
  ScopeRow row;
  int first_node = 0;
  int depth = 0;
};

/// The nodes that work on data. One that only prepares weights hands their count on to its first reader.
std::vector<std::pair<Node, int64_t>> working_nodes(const std::vector<Node>& nodes) {
  std::map<int, int64_t> uncounted;
  std::set<int> fed;
  std::vector<std::pair<Node, int64_t>> working;
  for (const Node& node : nodes) {
    int64_t parameters = parameters_in(node);
    if (node.op().kind == OpKind::placeholder) fed.insert(node.id());
    for (const Output& input : node.inputs()) {
      parameters += std::exchange(uncounted[input.node().id()], 0);
      if (fed.contains(input.node().id())) fed.insert(node.id());
    }
    if (fed.contains(node.id())) {
      working.emplace_back(node, parameters);
    } else {
      uncounted[node.id()] = parameters;
    }
  }
  return working;
}

std::map<std::string, Tally> tally_scopes(const Graph& graph, const std::string& top) {
  const std::vector<Node> nodes = nodes_of_model(graph);
  const std::map<int, Node> sized = with_sizes_of_one(nodes);
  const std::map<int, double> repeats = count_repeats(nodes, sized);
  std::map<std::string, Tally> tallies;
  for (const auto& [node, parameters] : working_nodes(nodes)) {
    const std::string& name = node.name();
    if (!lies_in(name, top)) continue;
    constexpr int deepest = 8;
    size_t end = top.size();
    for (int depth = 0; end != std::string::npos && depth <= deepest;
         ++depth, end = name.find('/', end + 1)) {
      const std::string scope = name.substr(0, end);
      ScopeRow& row = tallies.try_emplace(scope, Tally{{scope}, node.id(), depth}).first->second.row;
      row.parameters += parameters;
      row.flops += flops_of(sized.at(node.id())) * repeats.at(node.id());
      if (node.output_count() > 0) row.output = node.output().shape();
    }
  }
  return tallies;
}

std::string outer_scope(const std::string& name) {
  return name.substr(0, name.rfind('/') == std::string::npos ? 0 : name.rfind('/'));
}

bool is_idle(const Tally& tally) { return tally.row.parameters == 0 && tally.row.flops == 0; }

/// As the scope of a module's one op does.
bool only_repeats_outer_row(const Tally& tally, const std::map<std::string, Tally>& tallies) {
  const ScopeRow &row = tally.row, &outer = tallies.at(outer_scope(tally.row.name)).row;
  const auto inner = tallies.lower_bound(row.name + '/');
  return tally.depth > 1 && row.parameters == outer.parameters && row.flops == outer.flops &&
         (inner == tallies.end() || !lies_in(inner->first, row.name));
}

}  // namespace

std::vector<ScopeRow> scope_rows(const Graph& graph, std::string scope) {
  constexpr ptrdiff_t most_rows = 40;
  if (scope.ends_with('/')) scope.pop_back();
  const std::map<std::string, Tally> tallies = tally_scopes(graph, scope);
  if (tallies.empty() && !scope.empty())
    throw Error(fmt::format("the model's outputs need nothing in a scope '{}'", scope));

  // Each row after the one around it, and siblings in the model's order.
  std::map<std::vector<int>, const Tally*> ordered;
  for (const auto& [name, tally] : tallies) {
    if (tally.depth > 0 && (is_idle(tally) || only_repeats_outer_row(tally, tallies))) continue;
    std::vector<int> place{tally.first_node};
    for (std::string outer = name; std::ssize(place) <= tally.depth;)
      place.insert(place.begin(), tallies.at(outer = outer_scope(outer)).first_node);
    ordered[place] = &tally;
  }
  const auto rows_up_to = [&](int depth) {
    std::vector<ScopeRow> rows;
    for (const auto& [place, tally] : ordered) {
      if (tally->depth <= depth) rows.push_back(tally->row);
    }
    return rows;
  };
  int depth = 1;
  while (rows_up_to(depth).size() < ordered.size() && std::ssize(rows_up_to(depth + 1)) <= most_rows) ++depth;
  return rows_up_to(depth);
}

}  // namespace gradweave::command
