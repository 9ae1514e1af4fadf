#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gradweave/summary.h>

#include <set>

#include "commands.h"
#include "json.h"
#include "model.h"
#include "output.h"
#include "scope_table.h"

namespace gradweave::command {
namespace {

/// The model's own names, which for TensorFlow's graphs are those of tensors and not of nodes.
std::vector<std::string> names_of(const std::vector<NamedTensor>& ends) {
  std::vector<std::string> names;
  for (const auto& [name, tensor] : ends)
    names.push_back(tensor.graph().has_alias(name) ? name : tensor.name());
  return names;
}

struct Listing {
  std::vector<Output> tensors;
  /// "inputs", "outputs" and "unsupported", each with its names.
  std::vector<std::pair<std::string, std::vector<std::string>>> lists;
  std::vector<ScopeRow> scopes = {};
};

Listing make_listing(const Graph& graph, const std::string& prefix) {
  std::vector<Output> tensors = graph.tensors();
  std::erase_if(tensors, [&](const Output& tensor) { return !tensor.name().starts_with(prefix); });
  if (tensors.empty() && !prefix.empty())
    throw Error(fmt::format("no tensor's name begins with '{}'", prefix));

  std::set<std::string> unsupported;
  for (const Node& node : graph.nodes()) {
    if (node.op().kind == OpKind::unsupported) unsupported.emplace(node.type());
  }
  const std::vector<std::string> inputs = names_of(graph.inputs()), outputs = names_of(graph.outputs());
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
  for (const ScopeRow& row : listing.scopes) {
    document["scopes"].push_back({{"name", json_text(row.name)},
                                  {"parameters", row.parameters},
                                  {"flops", row.flops},
                                  {"output", json_shape(row.output)}});
  }
  for (const auto& [title, names] : listing.lists) {
    std::ranges::transform(names, std::back_inserter(document[title] = Json::array()), json_text);
  }
  print_document(document);
}

std::string with_unit(double number) {
  const char* unit = "";
  for (const char* larger : {" k", " M", " G", " T"}) {
    if (number < 999.5) break;
    number /= 1000;
    unit = larger;
  }
  return fmt::format("{:.3g}{}", number, unit);
}

void print_scopes(const std::vector<ScopeRow>& scopes) {
  std::vector<std::vector<std::string>> rows{{"scope", "parameters", "     FLOP", "output"}};
  for (const ScopeRow& row : scopes) {
    rows.push_back({row.name.empty() ? "(all)" : row.name, fmt::format("{:>10}", row.parameters),
                    fmt::format("{:>9}", with_unit(row.flops)), to_string(row.output)});
  }
  print_table(rows);
}

void print_text(const Listing& listing) {
  std::vector<std::vector<std::string>> rows;
  for (const Output& tensor : listing.tensors) {
    rows.push_back({tensor.name(), std::string(tensor.node().type()), to_string(tensor.dtype()),
                    to_string(tensor.shape())});
  }
  print_table(rows);
  if (!rows.empty() && !listing.scopes.empty()) fmt::print("\n");
  if (!listing.scopes.empty()) print_scopes(listing.scopes);
  fmt::print("\n");
  for (const auto& [title, names] : listing.lists) {
    if (!names.empty()) fmt::print("{}: {}\n", title, printable(fmt::format("{}", fmt::join(names, " "))));
  }
}

}  // namespace

void list_graph(const GraphCall& call) {
  const Graph graph = import_graph(call.graph, {.signature = call.signature});
  if (!call.logdir.empty()) log_graph(graph, call.graph, call.logdir).flush();
  Listing listing = make_listing(graph, call.prefix);
  if (call.scope) listing.tensors.clear();
  if (call.scope || call.prefix.empty()) listing.scopes = scope_rows(graph, call.scope.value_or(""));
  (call.json ? print_json : print_text)(listing);
}

}  // namespace gradweave::command
