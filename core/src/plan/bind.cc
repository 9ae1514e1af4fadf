#include "core/limit_checks.h"
#include "graph/evaluate.h"
#include "plan/passes.h"

namespace gradweave::plan {
namespace {

using detail::Edge;
using detail::NodeRecord;

class Binder {
 public:
  Binder(const Selection& selection, const Versions& versions, Program& program)
      : selection_(selection), versions_(versions), program_(program) {}

  void bind_feeds(const Request& request) {
    for (const auto& [edge, place] : selection_.feeds) {
      const Tensor& fed = request.feeds[place].value;
      if (selection_.deciding_feeds.contains(place)) {
        feeds_[edge] = add_constant(fed.clone());
        continue;
      }
      const TensorInfo info{fed.dtype(), fed.shape()};
      feeds_[edge] =
          program_.add({.kind = StepKind::feed, .outputs = {info}, .place = static_cast<int>(place)})
              .output();
    }
  }

  void bind_node(const NodeRecord& node) {
    try {
      values_[node.id] = outputs_of(node);
    } catch (...) {
      rethrow_at_node(node.op->type, node.name, node.origin);
    }
  }

  void bind_results(const Request& request) {
    for (size_t place = 0; place < request.fetches.size(); ++place) {
      const Edge edge = request.fetches[place];
      Value value = value_of(edge);
      if (const int variable = variable_of(value); variable >= 0) {
        value = version(value, variable, versions_.last_write(edge.node, variable));
      }
      program_.add({.kind = StepKind::fetch, .inputs = {value}, .place = static_cast<int>(place)});
    }
    for (const int target : selection_.targets) {
      std::vector<Value> computed = values_.at(target);
      std::erase_if(computed, [](const Value& value) { return variable_of(value) >= 0; });
      program_.add({.kind = StepKind::target, .inputs = std::move(computed)});
    }
  }

 private:
  static int variable_of(const Value& value) {
    return value.step->variables.empty() ? -1 : value.step->variables[value.output];
  }

  Value add_constant(const Tensor& value) {
    return program_.add({.kind = StepKind::constant, .outputs = {{value.dtype(), value.shape(), value}}})
        .output();
  }

  Value value_of(Edge edge) const {
    const auto feed = feeds_.find(edge);
    return feed != feeds_.end() ? feed->second : values_.at(edge.node)[edge.output];
  }

  /// `view`, pointed at the variable as the node `write` left it, or at its first value if that is -1.
  Value version(Value view, int variable, int write) const {
    view.step = write < 0 ? values_.at(variable)[0].step : writes_.at(write);
    view.output =
        static_cast<int>(std::ranges::find(view.step->variables, variable) - view.step->variables.begin());
    return view;
  }

  std::vector<Value> inputs_of(const NodeRecord& node) const {
    std::vector<Value> inputs;
    for (const Edge edge : node.inputs) {
      Value value = value_of(edge);
      const int variable = variable_of(value);
      if (std::ssize(inputs) < node.write_count) {
        if (variable < 0) fail("cannot write to a variable that is fed");
        const auto last = last_writes_.find(variable);
        value = version(value, variable, last == last_writes_.end() ? -1 : last->second);
      } else if (variable >= 0) {
        value = version(value, variable, versions_.last_write_before(node.id, variable));
      }
      inputs.push_back(std::move(value));
    }
    return inputs;
  }

  std::vector<Value> outputs_of(const NodeRecord& node) {
    const OpDef& op = *node.op;
    if (op.kind == OpKind::no_op) return {};
    if (op.kind == OpKind::variable) {
      check_outputs(node.outputs);
      return {program_.add({.kind = StepKind::variable, .outputs = node.outputs, .variables = {node.id}})
                  .output()};
    }

    Step step{.op = &op,
              .attrs = &node.attrs,
              .type = std::string(op.type),
              .inputs = inputs_of(node),
              .nodes = {node.id}};
    const std::vector<TensorInfo> infos = step.input_infos();
    for (size_t index = 0; index < infos.size(); ++index) {
      if (node.uses[index] == InputUse::constant && !infos[index].value) {
        fail("input {} decides a shape, so it must be known before its stage is planned", index);
      }
    }
    step.outputs = op.infer({op.type, node.attrs, infos});
    if (op.kind == OpKind::view) return {view_of(step.inputs[0], step.outputs[0].shape)};

    if (step.outputs.size() != node.outputs.size()) fail("its shape rule changed the number of outputs");
    check_outputs(step.outputs);
    const bool has_values =
        !step.outputs.empty() && std::ranges::all_of(step.outputs, [](const TensorInfo& output) {
          return static_cast<bool>(output.value);
        });
    if (!has_values && !op.prepare) fail("the op has no kernel");
    if (has_values || should_fold(node, infos, step.outputs)) return fold(step, infos, has_values);
    return add_computation(node, std::move(step));
  }

  static void check_outputs(const std::vector<TensorInfo>& outputs) {
    for (const TensorInfo& output : outputs) {
      if (!output.shape.is_known()) fail("the shape of an output is still {} as it is to run", output.shape);
      check_tensor_limit(output.dtype, output.shape);
    }
  }

  static Value view_of(Value source, const Shape& shape) {
    if (shape.is_known()) source.shape = shape;
    check_tensor_limit(source.dtype(), source.shape);
    return source;
  }

  bool should_fold(const NodeRecord& node, const std::vector<TensorInfo>& inputs,
                   const std::vector<TensorInfo>& outputs) const {
    if (node.op->kind != OpKind::pure && node.op->kind != OpKind::rearranges) return false;
    const bool gives_reals = !outputs.empty() && is_floating(outputs[0].dtype);
    if (gives_reals && !selection_.fold_reals && !selection_.deciding_nodes.contains(node.id)) return false;
    const bool can_be_steady = gives_reals && !node.op->can_fail;
    int64_t largest = largest_folded_constant;
    for (size_t index = 0; index < inputs.size(); ++index) {
      if (node.uses[index] == InputUse::shape) continue;
      if (!inputs[index].value) return false;
      if (!can_be_steady) largest = std::max(largest, inputs[index].value.size());
    }
    return selection_.deciding_nodes.contains(node.id) ||
           std::ranges::all_of(outputs,
                               [&](const TensorInfo& output) { return output.shape.size() <= largest; });
  }

  std::vector<Value> fold(const Step& step, const std::vector<TensorInfo>& inputs, bool has_values) {
    std::vector<Value> values;
    if (has_values) {
      for (const TensorInfo& output : step.outputs) values.push_back(add_constant(output.value));
    } else {
      for (const Tensor& value : evaluate(*step.op, {step.type, *step.attrs, inputs, step.outputs})) {
        values.push_back(add_constant(value));
        values.back().step->is_folded = true;
      }
    }
    return values;
  }

  std::vector<Value> add_computation(const NodeRecord& node, Step step) {
    if (node.write_count > 0) {
      step.outputs = step.input_infos();
      step.outputs.resize(node.write_count);
      for (int index = 0; index < node.write_count; ++index) {
        step.variables.push_back(variable_of(step.inputs[index]));
        last_writes_[step.variables.back()] = node.id;
      }
      step.overwrites = node.uses[0] == InputUse::overwrite;
      step.after = last_write_;
    } else if (node.op->kind == OpKind::stateful) {
      const int write = versions_.any_write_before(node.id);
      step.after = write < 0 ? nullptr : writes_.at(write);
    }
    Step& added = program_.add(std::move(step));
    if (added.is_write()) last_write_ = writes_[node.id] = &added;

    std::vector<Value> values(added.outputs.size());
    for (size_t index = 0; index < values.size(); ++index)
      values[index] = added.output(static_cast<int>(index));
    return values;
  }

  const Selection& selection_;
  const Versions& versions_;
  Program& program_;
  std::map<Edge, Value> feeds_;
  std::unordered_map<int, std::vector<Value>> values_;
  /// By node, and by variable.
  std::unordered_map<int, Step*> writes_;
  std::unordered_map<int, int> last_writes_;
  Step* last_write_ = nullptr;
};

}  // namespace

void bind(const detail::GraphState& graph, const Request& request, const Selection& selection,
          const Versions& versions, Program& program) {
  Binder binder(selection, versions, program);
  binder.bind_feeds(request);
  for (const int node : selection.nodes) binder.bind_node(graph.nodes[node]);
  binder.bind_results(request);
  for (int position = 0; Step & step : program.steps()) step.position = position++;
  program.remove_unused();
}

}  // namespace gradweave::plan
