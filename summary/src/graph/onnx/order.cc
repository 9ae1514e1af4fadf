#include "graph/onnx/order.h"

#include <unordered_map>
#include <unordered_set>

#include "core/fail.h"

namespace gradweave::onnx {

using proto::onnx::NodeProto;

std::vector<std::string_view> names_read_by(const NodeProto& node) {
  std::vector<std::string_view> names(node.input().begin(), node.input().end());
  for (const auto& attribute : node.attribute()) {
    std::unordered_set<std::string_view> own;
    std::vector<std::string_view> read;
    for (const auto& input : attribute.g().input()) own.insert(input.name());
    for (const auto& initializer : attribute.g().initializer()) own.insert(initializer.name());
    for (const auto& output : attribute.g().output()) read.emplace_back(output.name());
    for (const NodeProto& inner : attribute.g().node()) {
      own.insert(inner.output().begin(), inner.output().end());
      std::ranges::copy(names_read_by(inner), std::back_inserter(read));
    }
    std::ranges::copy_if(read, std::back_inserter(names),
                         [&](std::string_view name) { return !own.contains(name); });
  }
  return names;
}

std::vector<const NodeProto*> in_order(const NodeList& nodes) {
  std::unordered_map<std::string_view, int> makers;
  for (int place = 0; place < nodes.size(); ++place) {
    for (const std::string& name : nodes[place].output()) {
      if (!name.empty() && !makers.emplace(name, place).second) fail("two nodes give '{}'", name);
    }
  }
  enum class State { waiting, entered, done };
  std::vector<State> states(nodes.size());
  std::vector<const NodeProto*> sorted;
  std::vector<int> pending;
  for (int place = nodes.size(); place-- > 0;) pending.push_back(place);
  while (!pending.empty()) {
    const int place = pending.back();
    if (states[place] != State::waiting) {
      if (states[place] == State::entered) sorted.push_back(&nodes[place]);
      states[place] = State::done;
      pending.pop_back();
      continue;
    }
    states[place] = State::entered;
    for (const std::string_view name : names_read_by(nodes[place])) {
      const auto maker = makers.find(name);
      if (maker == makers.end() || states[maker->second] == State::done) continue;
      if (states[maker->second] == State::entered) fail("'{}' depends on itself", name);
      pending.push_back(maker->second);
    }
  }
  return sorted;
}

}  // namespace gradweave::onnx
