#include <unordered_set>

#include "graph/onnx/export/writer.h"
#include "graph/onnx/order.h"

namespace gradweave::onnx {
namespace {

template <class List, class Predicate>
void keep_if(List& list, const Predicate& is_kept) {
  list.erase(std::remove_if(list.begin(), list.end(), std::not_fn(is_kept)), list.end());
}

/// `missing` gets the first fault of each of our ops.
void prune(pb::GraphProto& graph, std::map<std::string, std::string>& missing) {
  std::unordered_set<std::string> read;
  for (const auto& output : graph.output()) read.insert(output.name());
  const auto is_read = [&](const pb::NodeProto& node) {
    return std::ranges::any_of(node.output(), [&](const std::string& name) { return read.contains(name); });
  };
  for (auto node = graph.mutable_node()->rbegin(); node != graph.mutable_node()->rend(); ++node) {
    if (!is_read(*node)) continue;
    if (node->op_type().empty()) missing[node->domain()] = node->doc_string();
    for (pb::AttributeProto& attribute : *node->mutable_attribute()) {
      if (attribute.has_g()) prune(*attribute.mutable_g(), missing);
    }
    for (const std::string_view name : names_read_by(*node)) read.emplace(name);
  }
  keep_if(*graph.mutable_node(), is_read);
  keep_if(*graph.mutable_initializer(),
          [&](const pb::TensorProto& tensor) { return read.contains(tensor.name()); });
}

}  // namespace

void drop_unread_nodes(pb::GraphProto& graph) {
  std::map<std::string, std::string> missing;
  prune(graph, missing);
  std::string faults;
  for (const auto& [type, fault] : missing) faults += (faults.empty() ? "" : "; ") + fault;
  if (!faults.empty()) fail("these cannot be exported as ONNX: {}", faults);
}

}  // namespace gradweave::onnx
