#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gradweave/summary.h>

#include <set>

#include "commands.h"
#include "json.h"
#include "output.h"

namespace gradweave::command {
namespace {

/// Whether the node trains, logs or saves the model, and is no part of it.
bool is_housekeeping(const Node& node) {
  const OpKind kind = node.op().kind;
  const std::string name = '/' + node.name();
  return kind == OpKind::stateful || kind == OpKind::no_op || node.type().ends_with("Summary") ||
         name.find("/gradients") != std::string::npos || name.starts_with("/save/");
}

/// The model's nodes that follow from an input, and that no other of them reads.
std::vector<Output> likely_outputs(const Graph& graph) {
  const std::vector<Node> nodes = graph.nodes();
  std::vector<bool> is_model(nodes.size());
  std::vector<bool> is_read(nodes.size());
  for (const Node& node : nodes) {
    const std::vector<Output> inputs = node.inputs();
    const auto follows_input = [&](const Output& input) { return is_model[input.node().id()]; };
    is_model[node.id()] = node.op().kind == OpKind::placeholder ||
                          (!is_housekeeping(node) && std::ranges::any_of(inputs, follows_input));
    if (!is_model[node.id()]) continue;
    for (const Output& input : inputs) is_read[input.node().id()] = true;
  }
  std::vector<Output> outputs;
  for (const Node& node : nodes) {
    if (is_model[node.id()] && !is_read[node.id()] && node.input_count() > 0 && node.output_count() > 0) {
      outputs.push_back(node.output());
    }
  }
  return outputs;
}

struct Listing {
  std::vector<Output> tensors;
  /// "inputs", "outputs" and "unsupported", each with its names.
  std::vector<std::pair<std::string, std::vector<std::string>>> lists;
};

Listing make_listing(const Graph& graph, const std::string& prefix) {
  std::vector<Output> tensors = graph.tensors();
  std::erase_if(tensors, [&](const Output& tensor) { return !tensor.name().starts_with(prefix); });
  if (tensors.empty() && !prefix.empty())
    throw Error(fmt::format("no tensor's name begins with '{}'", prefix));

  std::vector<std::string> inputs;
  std::set<std::string> unsupported;
  for (const Node& node : graph.nodes()) {
    if (node.op().kind == OpKind::placeholder) inputs.push_back(node.output().name());
    if (node.op().kind == OpKind::unsupported) unsupported.emplace(node.type());
  }
  std::vector<std::string> outputs;
  for (const Output& output : likely_outputs(graph)) outputs.push_back(output.name());
  return {
      tensors,
      {{"inputs", inputs}, {"outputs", outputs}, {"unsupported", {unsupported.begin(), unsupported.end()}}}};
}

void print_json(const Listing& listing) {
  Json document{{"tensors", Json::array()}};
  for (const Output& tensor : listing.tensors) {
    document["tensors"].push_back({{"name", json_text(tensor.name())},
                                   {"op", json_text(tensor.node().type())},
                                   {"dtype", to_string(tensor.dtype())},
                                   {"shape", json_shape(tensor.shape())}});
  }
  for (const auto& [title, names] : listing.lists) {
    std::ranges::transform(names, std::back_inserter(document[title] = Json::array()), json_text);
  }
  print_document(document);
}

void print_text(const Listing& listing) {
  std::vector<std::vector<std::string>> rows;
  for (const Output& tensor : listing.tensors) {
    rows.push_back({tensor.name(), std::string(tensor.node().type()), to_string(tensor.dtype()),
                    to_string(tensor.shape())});
  }
  print_table(rows);
  fmt::print("\n");
  for (const auto& [title, names] : listing.lists) {
    if (!names.empty()) fmt::print("{}: {}\n", title, printable(fmt::format("{}", fmt::join(names, " "))));
  }
}

}  // namespace

void list_graph(const GraphCall& call) {
  (call.json ? print_json : print_text)(make_listing(import_graph(call.graph), call.prefix));
}

}  // namespace gradweave::command
