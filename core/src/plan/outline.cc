#include "plan/outline.h"

#include "core/arithmetic.h"
#include "plan/originals.h"

namespace gradweave::plan {
namespace {

/// Nothing if the attributes are not worth comparing.
std::optional<uint64_t> hash_of_op_and_attrs(const detail::NodeRecord& node) {
  const auto hash_of = []<class T>(const T& value) -> uint64_t {
    if constexpr (std::is_scalar_v<T>) {
      return hash_bytes(&value, sizeof(value));
    } else if constexpr (std::is_same_v<T, Tensor>) {
      return hash_bytes(value.data(), value.byte_size());
    } else if constexpr (requires { requires std::is_scalar_v<typename T::value_type>; }) {
      return hash_bytes(value.data(), value.size() * sizeof(value[0]));
    } else {
      return 0;
    }
  };
  uint64_t hash = mix_hash(0, std::hash<const OpDef*>()(node.op));
  for (const auto& [name, value] : node.attrs) {
    if (const Tensor* tensor = std::get_if<Tensor>(&value); tensor && !(*tensor && is_small(*tensor)))
      return std::nullopt;
    hash = mix_hash(hash, std::visit(hash_of, value));
  }
  return hash;
}

/// An entry for each selected node, but as yet without its inputs.
std::vector<Outline::Entry> entries_of(const detail::GraphState& graph, const Selection& selection,
                                       int& value_count) {
  std::vector<Outline::Entry> entries;
  entries.reserve(selection.nodes.size());
  Originals alike(selection.nodes.size());
  for (const int id : selection.nodes) {
    const detail::NodeRecord& node = graph.nodes[id];
    const bool is_constant = node.inputs.empty() && is_pure(*node.op) && node.outputs.size() == 1;
    Outline::Entry& entry = entries.emplace_back(
        Outline::Entry{.node = &node,
                       .op = node.op,
                       .attrs = &node.attrs,
                       .constant = is_constant ? node.outputs[0].value : Tensor(),
                       .id = id,
                       .input_count = static_cast<int>(node.inputs.size()),
                       .first_output = value_count,
                       .output_count = static_cast<int>(node.outputs.size()),
                       .write_count = node.write_count,
                       .decides = selection.deciding_nodes.contains(id),
                       .has_open_shape = !node.outputs.empty() && !node.outputs[0].shape.is_known()});
    if (const std::optional<uint64_t> hash = hash_of_op_and_attrs(node)) {
      const Outline::Entry& first =
          entries[alike.find_or_add(*hash, static_cast<int>(entries.size()) - 1, [&](int place) {
            return entries[place].op == node.op && *entries[place].attrs == node.attrs;
          })];
      entry.attrs = first.attrs;
      if (entry.constant && first.constant) entry = first;
    }
    if (entry.id == id) value_count += entry.output_count;
  }
  return entries;
}

}  // namespace

std::shared_ptr<Outline> make_outline(const detail::GraphState& graph, const Request& request) {
  Selection selection = prune(graph, request);
  if (std::optional<Stage> stage = first_stage(graph, request, selection)) {
    std::shared_ptr<Outline> first =
        make_outline(graph, {request.feeds, request.fed, stage->fetches, stage->targets});
    first->stage = std::move(stage);
    return first;
  }
  auto outline = std::make_shared<Outline>(Outline{.value_count = static_cast<int>(request.feeds.size()),
                                                   .deciding_feeds = std::move(selection.deciding_feeds),
                                                   .versions = Versions(graph, selection)});
  const std::vector<Outline::Entry> entries = entries_of(graph, selection, outline->value_count);
  const auto entry_of = [&](int node) -> const Outline::Entry& {
    return entries[std::ranges::lower_bound(selection.nodes, node) - selection.nodes.begin()];
  };
  const auto number_of = [&](detail::Edge edge) {
    const auto feed = selection.feeds.find(edge);
    return feed != selection.feeds.end() ? static_cast<int>(feed->second)
                                         : entry_of(edge.node).first_output + edge.output;
  };
  for (const auto& [edge, place] : selection.feeds) outline->feeds.push_back(place);
  for (size_t place = 0; const Outline::Entry& entry : entries) {
    if (entry.id != selection.nodes[place++]) continue;
    outline->nodes.emplace_back(entry).first_input = static_cast<int>(outline->inputs.size());
    for (size_t index = 0; const detail::Edge input : entry.node->inputs)
      outline->inputs.push_back({number_of(input), entry.node->uses[index++]});
  }
  for (const detail::Edge fetch : request.fetches)
    outline->fetches.emplace_back(number_of(fetch), fetch.node);
  for (const int target : selection.targets) outline->targets.push_back(entry_of(target));
  return outline;
}

}  // namespace gradweave::plan
