#include "graph/tensorflow/control/inlining.h"

#include <unordered_set>

#include "core/limit_checks.h"
#include "graph/tensorflow/attr_proto.h"
#include "graph/tensorflow/control/bodies.h"
#include "graph/tensorflow/control/output_names.h"
#include "graph/tensorflow/wiring.h"

namespace gradweave {
namespace {

using proto::FunctionDef;
using proto::NodeDef;

class Inliner {
 public:
  Inliner(proto::MetaGraphDef& message, std::span<const OpDef> own_ops)
      : graph_(*message.mutable_graph_def()), own_ops_(own_ops) {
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
      const std::vector<const FunctionDef*> functions = called_by(node);
      if (functions.empty()) continue;
      for (const FunctionDef* function : functions) inlined_bytes(*function, 0);
      if (functions.size() == 1) {
        std::ranges::copy(expand_call(node, *functions[0]), std::back_inserter(pending));
      } else if (node.op().ends_with("While")) {
        expand_loop(node, *functions[0], *functions[1]);
      } else {
        expand_branch(node, functions);
      }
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

  /// Renames what the nodes read, and drops the library.
  Redirections finish() {
    for (NodeDef& node : *graph_.mutable_node()) {
      for (std::string& input : *node.mutable_input()) redirect(input);
    }
    Redirections all(results_.begin(), results_.end());
    for (auto& [name, tensor] : all) redirect(tensor);
    graph_.clear_library();
    return all;
  }

 private:
  using Names = std::vector<std::string>;

  struct Expansion {
    Names results;
    /// As control inputs.
    Names effects;
  };

  static std::string with_index(const std::string& tensor) {
    return tensor.find(':') == std::string::npos ? tensor + ":0" : tensor;
  }

  /// One for a call, and two for a loop or a branch. None if the library lacks one.
  std::vector<const FunctionDef*> called_by(const NodeDef& node) const {
    const auto named = [&](std::string_view attr) { return attr_of(node, attr).func().name(); };
    const std::string& op = node.op();
    const Names names = op == "While" || op == "StatelessWhile" ? Names{named("cond"), named("body")}
                        : op == "If" || op == "StatelessIf"
                            ? Names{named("then_branch"), named("else_branch")}
                        : op.ends_with("PartitionedCall") ? Names{named("f")}
                                                          : Names{op};
    std::vector<const FunctionDef*> found;
    for (const std::string& name : names) {
      if (!functions_.contains(name)) return {};
      found.push_back(functions_.at(name));
    }
    return found;
  }

  /// Calls multiply, so a function is measured with all that it calls before any of it is inlined.
  uint64_t inlined_bytes(const FunctionDef& function, int depth) {
    constexpr int deepest = 100;
    if (depth > deepest) fail("its functions nest more than {} deep, or call themselves", deepest);
    if (const auto known = sizes_.find(&function); known != sizes_.end()) return known->second;
    uint64_t bytes = 0;
    for (const NodeDef& node : function.node_def()) {
      bytes += sizeof(NodeDef) + node.ByteSizeLong();
      for (const FunctionDef* called : called_by(node)) bytes += inlined_bytes(*called, depth + 1);
      check_limit(&Limits::record_bytes, bytes, "a function of {} bytes with those that it calls", bytes);
    }
    return sizes_[&function] = bytes;
  }

  /// In a function, a tensor is "node:argument:index". The place of that argument among the op's outputs is
  /// in the file's list of ops, which only a MetaGraphDef has.
  int64_t output_place(const NodeDef& source, std::string_view argument) const {
    const FunctionDef* called = functions_.contains(source.op()) ? functions_.at(source.op()) : nullptr;
    if (!called && !ops_.contains(source.op())) {
      if (std::ranges::count(own_ops_, source.op(), &OpDef::type) > 0)
        fail("it does not list the outputs of {}, which a function uses; save it as a SavedModel",
             source.op());
      return tf::place_of_output(source.op(), argument);
    }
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

  /// Takes them out of the node, and returns those that carry data. `controls` gets the others.
  static Names take_inputs(NodeDef& node, Names& controls) {
    Names inputs;
    for (const std::string& input : node.input())
      (input.starts_with('^') ? controls : inputs).push_back(input);
    node.clear_input();
    return inputs;
  }

  static void respell(NodeDef& node, std::string_view op, std::initializer_list<Names> inputs) {
    const int depth = tf::depth_of(node);
    node.set_op(std::string(op));
    node.clear_attr();
    tf::set_depth(node, depth);
    for (const Names& list : inputs) {
      for (const std::string& input : list) node.add_input(input);
    }
  }

  NodeDef& add_node(const NodeDef& original, int depth) {
    NodeDef& copy = *graph_.add_node() = original;
    for (std::string name = original.name(); !places_.emplace(name, graph_.node_size() - 1).second;
         copy.set_name(name))
      name = fmt::format("{}_{}", original.name(), ++suffixes_[original.name()]);
    tf::set_depth(copy, depth);
    return copy;
  }

  /// A node of our own in the body of `owner`. Returns its name.
  std::string add_inner(const NodeDef& owner, std::string_view op, const std::string& name,
                        const Names& inputs) {
    NodeDef node;
    node.set_name(owner.name() + '/' + name);
    respell(node, op, {inputs});
    return add_node(node, tf::depth_of(owner) + 1).name();
  }

  /// Has the result wait for what a body must do besides.
  void add_effects(const NodeDef& owner, std::string& result, Names effects) {
    if (effects.empty()) return;
    effects.insert(effects.begin(), result);
    result = add_inner(owner, "Identity", "effects", effects);
  }

  /// The call becomes a NoOp that waits for the function's effects. Returns the tensors of its results.
  Names expand_call(NodeDef& call, const FunctionDef& function) {
    Names controls;
    const Names inputs = take_inputs(call, controls);
    const Expansion body = expand(function, inputs, controls, tf::depth_of(call));
    for (size_t place = 0; const std::string& result : body.results)
      results_[fmt::format("{}:{}", call.name(), place++)] = result;
    respell(call, "NoOp", {body.effects});
    return body.results;
  }

  /// The tensors that it returns, in the order of its outputs.
  static Names returned_by(const FunctionDef& function) {
    std::unordered_map<std::string, std::string> by_output;
    for (const proto::NameEntry& entry : function.ret()) by_output[entry.key()] = entry.value();
    Names tensors;
    for (const auto& output : function.signature().output_arg()) tensors.push_back(by_output[output.name()]);
    return tensors;
  }

  /// Whether the body hands its argument on as it is, as it does each tensor from outside.
  static std::vector<bool> unchanged_by(const FunctionDef& body) {
    std::unordered_map<std::string, std::string> sources;
    for (const NodeDef& node : body.node_def()) {
      if (node.op() == "Identity" && !node.input().empty())
        sources[node.name() + ":output:0"] = node.input(0);
    }
    std::vector<bool> unchanged;
    for (int place = 0; std::string tensor : returned_by(body)) {
      for (int hop = 0; hop < 4 && sources.contains(tensor); ++hop) tensor = sources[tensor];
      unchanged.push_back(tensor == body.signature().input_arg(place++).name());
    }
    return unchanged;
  }

  void expand_loop(NodeDef& loop, const FunctionDef& condition, const FunctionDef& body) {
    Names controls;
    const Names initial = take_inputs(loop, controls);
    if (body.signature().input_arg_size() != std::ssize(initial) ||
        body.signature().output_arg_size() != std::ssize(initial) ||
        condition.signature().output_arg_size() != 1)
      fail("the functions of the loop '{}' do not fit its {} inputs", loop.name(), initial.size());
    const std::vector<bool> unchanged = unchanged_by(body);
    Names arguments = initial;
    for (size_t place = 0; place < initial.size(); ++place) {
      if (unchanged[place]) results_[fmt::format("{}:{}", loop.name(), place)] = initial[place];
      if (!unchanged[place]) arguments[place] = add_inner(loop, tf::argument_type, "argument", {});
    }
    const int depth = tf::depth_of(loop) + 1;
    Expansion test = expand(condition, arguments, {}, depth), step = expand(body, arguments, {}, depth);
    add_effects(loop, test.results[0], test.effects);
    if (const auto first = std::ranges::find(unchanged, false); first != unchanged.end())
      add_effects(loop, step.results[first - unchanged.begin()], step.effects);
    respell(loop, tf::loop_type, {initial, arguments, test.results, step.results, controls});
  }

  void expand_branch(NodeDef& branch, const std::vector<const FunctionDef*>& functions) {
    Names controls, all = take_inputs(branch, controls);
    if (all.empty()) fail("the branch '{}' has no condition", branch.name());
    const Names arguments(all.begin() + 1, all.end());
    all.resize(1);
    for (const FunctionDef* function : functions) {
      Expansion body = expand(*function, arguments, {}, tf::depth_of(branch) + 1);
      if (body.results.empty()) body.results = {all[0]};
      add_effects(branch, body.results[0], body.effects);
      all.insert(all.end(), body.results.begin(), body.results.end());
    }
    respell(branch, tf::branch_type, {all, controls});
  }

  Expansion expand(const FunctionDef& function, const Names& inputs, const Names& controls, int depth) {
    std::unordered_map<std::string, std::string> arguments;
    for (int place = 0; place < std::min<int64_t>(std::ssize(inputs), function.signature().input_arg_size());
         ++place)
      arguments[function.signature().input_arg(place).name()] = inputs[place];
    std::unordered_map<std::string, std::pair<const NodeDef*, NodeDef*>> copies;
    for (const NodeDef& node : function.node_def()) {
      NodeDef& copy = add_node(node, depth);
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

    Expansion body;
    for (const std::string& tensor : returned_by(function)) body.results.push_back(outside(tensor));
    for (const proto::NameEntry& effect : function.control_ret())
      body.effects.push_back(outside('^' + effect.value()));
    return body;
  }

  proto::GraphDef& graph_;
  std::span<const OpDef> own_ops_;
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

void inline_calls(proto::MetaGraphDef& message, const std::vector<std::string*>& tensors,
                  std::span<const OpDef> own_ops) {
  Inliner inliner(message, own_ops);
  for (const std::string* tensor : tensors) inliner.inline_behind(*tensor);
  for (std::string* tensor : tensors) inliner.redirect(*tensor);
  inliner.finish();
}

Redirections inline_all_calls(proto::MetaGraphDef& message, std::span<const OpDef> own_ops) {
  const proto::GraphDef& graph = message.graph_def();
  if (graph.library().function().empty()) return {};
  Inliner inliner(message, own_ops);
  for (int place = 0, count = graph.node_size(); place < count; ++place)
    inliner.inline_behind('^' + graph.node(place).name());
  return inliner.finish();
}

}  // namespace gradweave
