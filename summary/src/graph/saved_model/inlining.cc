#include "graph/saved_model/inlining.h"

#include <unordered_set>

#include "core/limit_checks.h"
#include "graph/tensorflow/attr_proto.h"
#include "graph/tensorflow/wiring.h"

namespace gradweave {
namespace {

using proto::FunctionDef;
using proto::NodeDef;

class Inliner {
 public:
  explicit Inliner(proto::MetaGraphDef& message) : graph_(*message.mutable_graph_def()) {
    for (const FunctionDef& function : graph_.library().function())
      functions_[function.signature().name()] = &function;
    for (const proto::OpSignature& op : message.meta_info_def().stripped_op_list().op())
      ops_[op.name()] = &op;
    for (const auto& [name, place] : index_nodes(graph_)) places_.emplace(name, place);
  }

  void inline_behind(const std::string& tensor) {
    for (std::vector<std::string> pending{tensor}; !pending.empty();) {
      const auto entry = places_.find(std::string(InputName(pending.back()).node));
      pending.pop_back();
      if (entry == places_.end() || !visited_.insert(entry->second).second) continue;
      NodeDef& node = *graph_.mutable_node(entry->second);
      pending.insert(pending.end(), node.input().begin(), node.input().end());
      const FunctionDef* function = called_by(node);
      if (!function) continue;
      inlined_bytes(*function, 0);
      const std::vector<std::string> results = expand(node, *function);
      pending.insert(pending.end(), results.begin(), results.end());
      pending.insert(pending.end(), node.input().begin(), node.input().end());
    }
  }

  /// A call's result may be another's, so the way is shortened as it is walked.
  void redirect(std::string& tensor) {
    std::vector<std::string*> way;
    for (auto entry = results_.find(with_index(tensor)); entry != results_.end();
         entry = results_.find(with_index(tensor))) {
      if (way.size() > results_.size()) fail("'{}' depends on itself", tensor);
      way.push_back(&entry->second);
      tensor = entry->second;
    }
    for (std::string* step : way) *step = tensor;
  }

 private:
  static std::string with_index(const std::string& tensor) {
    return tensor.find(':') == std::string::npos ? tensor + ":0" : tensor;
  }

  const FunctionDef* called_by(const NodeDef& node) const {
    const auto entry = functions_.find(
        node.op().ends_with("PartitionedCall") ? attr_of(node, "f").func().name() : node.op());
    return entry == functions_.end() ? nullptr : entry->second;
  }

  /// Calls multiply, so a function is measured with all that it calls before any of it is inlined.
  uint64_t inlined_bytes(const FunctionDef& function, int depth) {
    constexpr int deepest = 100;
    if (depth > deepest) fail("its functions nest more than {} deep, or call themselves", deepest);
    if (const auto known = sizes_.find(&function); known != sizes_.end()) return known->second;
    uint64_t bytes = 0;
    for (const NodeDef& node : function.node_def()) {
      const FunctionDef* called = called_by(node);
      bytes += sizeof(NodeDef) + node.ByteSizeLong() + (called ? inlined_bytes(*called, depth + 1) : 0);
      check_limit(&Limits::record_bytes, bytes, "a function of {} bytes with those that it calls", bytes);
    }
    return sizes_[&function] = bytes;
  }

  /// In a function, a tensor is "node:argument:index". The place of that argument among the op's outputs is
  /// in the file's list of ops.
  int64_t output_place(const NodeDef& source, std::string_view argument) const {
    const FunctionDef* called = functions_.contains(source.op()) ? functions_.at(source.op()) : nullptr;
    if (!called && !ops_.contains(source.op())) fail("its list of ops lacks {}", source.op());
    int64_t place = 0;
    for (const auto& output : (called ? called->signature() : *ops_.at(source.op())).output_arg()) {
      if (output.name() == argument) return place;
      place += !output.number_attr().empty() ? static_cast<int32_t>(attr_of(source, output.number_attr()).i())
               : !output.type_list_attr().empty()
                   ? attr_of(source, output.type_list_attr()).list().type_size()
                   : 1;
    }
    fail("{} has no output '{}'", source.op(), argument);
  }

  /// The call becomes a NoOp that waits for the function's effects. Returns the tensors of its results.
  std::vector<std::string> expand(NodeDef& call, const FunctionDef& function) {
    std::vector<std::string> controls;
    std::unordered_map<std::string, std::string> arguments;
    for (int place = 0; const std::string& input : call.input()) {
      if (input.starts_with('^')) {
        controls.push_back(input);
      } else if (place < function.signature().input_arg_size()) {
        arguments[function.signature().input_arg(place++).name()] = input;
      }
    }
    std::unordered_map<std::string, std::pair<const NodeDef*, NodeDef*>> copies;
    for (const NodeDef& node : function.node_def()) {
      NodeDef& copy = *graph_.add_node() = node;
      for (std::string name = node.name(); !places_.emplace(name, graph_.node_size() - 1).second;
           copy.set_name(name))
        name = fmt::format("{}_{}", node.name(), ++suffixes_[node.name()]);
      if (!copies.emplace(node.name(), std::pair(&node, &copy)).second)
        fail("two nodes of a function are named '{}'", node.name());
      bytes_ += node.ByteSizeLong() + sizeof(NodeDef) * (1 + controls.size());
      check_limit(&Limits::record_bytes, bytes_, "a graph of {} bytes with its functions", bytes_);
    }
    const auto outside = [&](const std::string& text) {
      const bool is_control = text.starts_with('^');
      const size_t first = text.find(':'), last = text.rfind(':');
      const std::string name = text.substr(0, first).substr(is_control);
      if (arguments.contains(name))
        return is_control ? '^' + std::string(InputName(arguments[name]).node) : arguments[name];
      if (!copies.contains(name) || (!is_control && first == last))
        fail("the function '{}' reads '{}', which does not exist", function.signature().name(), text);
      const auto [original, copy] = copies[name];
      if (is_control) return '^' + copy->name();
      return fmt::format(
          "{}:{}", copy->name(),
          output_place(*original, text.substr(first + 1, last - first - 1)) + InputName(text).output);
    };
    for (const auto& [name, pair] : copies) {
      for (std::string& input : *pair.second->mutable_input()) input = outside(input);
      for (const std::string& control : controls) pair.second->add_input(control);
    }

    std::unordered_map<std::string, std::string> returned;
    for (const proto::NameEntry& entry : function.ret()) returned[entry.key()] = entry.value();
    std::vector<std::string> results;
    for (const auto& output : function.signature().output_arg()) {
      const std::string key = fmt::format("{}:{}", call.name(), results.size());
      results.push_back(results_[key] = outside(returned[output.name()]));
    }
    call.set_op("NoOp");
    call.clear_attr();
    call.clear_input();
    for (const proto::NameEntry& effect : function.control_ret())
      call.add_input(outside('^' + effect.value()));
    return results;
  }

  proto::GraphDef& graph_;
  std::unordered_map<std::string, const FunctionDef*> functions_;
  std::unordered_map<std::string, const proto::OpSignature*> ops_;
  std::unordered_map<std::string, int> places_;
  std::unordered_map<std::string, int> suffixes_;
  std::unordered_set<int> visited_;
  /// From a call's output to the tensor that its function returns.
  std::unordered_map<std::string, std::string> results_;
  std::unordered_map<const FunctionDef*, uint64_t> sizes_;
  uint64_t bytes_ = 0;
};

}  // namespace

void inline_calls(proto::MetaGraphDef& message, const std::vector<std::string*>& tensors) {
  Inliner inliner(message);
  for (const std::string* tensor : tensors) inliner.inline_behind(*tensor);
  for (std::string* tensor : tensors) inliner.redirect(*tensor);
  for (NodeDef& node : *message.mutable_graph_def()->mutable_node()) {
    for (std::string& input : *node.mutable_input()) inliner.redirect(input);
  }
  message.mutable_graph_def()->clear_library();
}

}  // namespace gradweave
