#include "graph/onnx/call.h"

#include <fmt/ranges.h>

#include "graph/queries.h"

namespace gradweave::onnx {

Output Value::read(const Graph& graph) {
  if (sequence) fail("it takes a tensor, not a sequence");
  if (tensor) return tensor;
  const Scope scope = graph.scope(path.empty() && !graph.scope_path().empty() ? graph.scope_path() : "/");
  return tensor = shared_constant(graph, constant, path);
}

Value& Call::value(size_t input) const {
  if (!has(input)) fail("input {} is missing", input);
  return *inputs[input];
}

Output Call::operator[](size_t input) const {
  Value& given = value(input);
  if (!given.tensor && given.path.empty() && given.may_be_weight())
    given.path = fmt::format("{}input_{}", graph.scope_path(), input);
  return given.read(graph);
}

Outputs Call::all(size_t first) const {
  Outputs tensors;
  for (size_t input = first; input < inputs.size(); ++input) tensors.push_back((*this)[input]);
  return tensors;
}

std::string Call::choice(std::string_view name, std::initializer_list<std::string_view> words) {
  std::string word = attr(name, std::string(*words.begin()));
  if (std::ranges::count(words, word) == 0)
    fail("its {} is '{}', not one of {}", name, word, fmt::join(words, ", "));
  return word;
}

int64_t Call::count(std::string_view name, int64_t fallback, int64_t least) {
  return checked_count(name, integer(name, fallback), least);
}

Output Call::list(std::string_view name, size_t input) {
  if (has_attr(name)) return wholes(graph, attr<Dims>(name));
  return has(input) ? as_list((*this)[input]) : Output();
}

const Subgraph& Call::subgraph(const std::string& name) const {
  if (!subgraphs.contains(name)) fail("it lacks the graph '{}'", name);
  return subgraphs.at(name);
}

void Call::check_all_attrs_asked() const {
  // These concern only memory, precision inside an op, or forms that the shapes show anyway.
  const auto is_harmless = [](std::string_view name) {
    return name == "consumed_inputs" || name == "stash_type" || name == "broadcast" || name == "is_test";
  };
  for (const auto& [name, value] : attrs) {
    if (!asked_.contains(name) && !is_harmless(name))
      fail("gradweave does not know its attribute '{}'", name);
  }
}

}  // namespace gradweave::onnx
