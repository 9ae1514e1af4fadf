#include "core/arithmetic.h"
#include "core/limit_checks.h"
#include "graph/evaluate.h"
#include "plan/originals.h"
#include "plan/outline.h"

namespace gradweave::plan {
namespace {

using Entry = Outline::Entry;

class Binder {
 public:
  Binder(const Outline& outline, const SessionOptions& options, Program& program)
      : outline_(outline),
        options_(options),
        program_(program),
        values_(outline.value_count),
        first_constants_(outline.value_count),
        first_nodes_(outline.nodes.size()),
        first_shapes_(outline.nodes.size()) {}

  void bind_feeds(std::span<const Feed> feeds) {
    for (const size_t place : outline_.feeds) {
      const Tensor& fed = feeds[place].value;
      values_[place] = outline_.deciding_feeds.contains(place)
                           ? add_constant(fed.clone(), true)
                           : program_
                                 .add({.kind = StepKind::feed,
                                       .outputs = {{fed.dtype(), fed.shape()}},
                                       .place = static_cast<int>(place)})
                                 .output();
    }
  }

  void bind_node(const Entry& entry) {
    try {
      bind_outputs(entry);
    } catch (...) {
      rethrow_at_node(entry.op->type, entry.node->name, entry.node->origin);
    }
  }

  void bind_results() {
    for (int place = 0; const auto& [number, node] : outline_.fetches) {
      Value value = values_[number];
      if (const int variable = variable_of(value); variable >= 0) {
        value = version(value, variable, outline_.versions.last_write(node, variable));
      }
      program_.add({.kind = StepKind::fetch, .inputs = {value}, .place = place++});
    }
    for (const Entry& target : outline_.targets) {
      std::vector<Value> computed;
      std::ranges::copy_if(outputs_of(target), std::back_inserter(computed),
                           [](const Value& value) { return value && variable_of(value) < 0; });
      program_.add({.kind = StepKind::target, .inputs = std::move(computed)});
    }
  }

 private:
  static int variable_of(const Value& value) {
    return value.step->variables.empty() ? -1 : value.step->variables[value.output];
  }

  std::span<Value> outputs_of(const Entry& entry) {
    return std::span(values_).subspan(entry.first_output, entry.output_count);
  }

  Value add_constant(const Tensor& value, bool is_folded) {
    if (is_small(value)) {
      const uint64_t hash = hash_bytes(value.data(), value.byte_size());
      const auto next = static_cast<int>(program_.steps().size());
      const int first = first_constants_.find_or_add(
          hash, next, [&](int id) { return identical(program_.steps()[id].outputs[0].value, value); });
      if (first != next) return program_.steps()[first].output();
    }
    return program_
        .add({.kind = StepKind::constant,
              .outputs = {{value.dtype(), value.shape(), value}},
              .is_folded = is_folded})
        .output();
  }

  /// `view`, pointed at the variable as the node `write` left it, or at its first value if that is -1.
  Value version(Value view, int variable, int write) const {
    view.step = holders_.at(write < 0 ? variable : write);
    view.output =
        static_cast<int>(std::ranges::find(view.step->variables, variable) - view.step->variables.begin());
    return view;
  }

  Value input_of(const Entry& entry, int index) const {
    const Value& value = values_[outline_.inputs_of(entry)[index].value];
    const int variable = variable_of(value);
    if (index < entry.write_count) {
      if (variable < 0) fail("cannot write to a variable that is fed");
      const auto last = last_writes_.find(variable);
      return version(value, variable, last == last_writes_.end() ? -1 : last->second);
    }
    return variable < 0 ? value
                        : version(value, variable, outline_.versions.last_write_before(entry.id, variable));
  }

  /// The first node in `table` with the same op and attributes, whose inputs each `match` the node's; or
  /// null.
  template <class Hash, class Match>
  const Entry* earlier_alike(Originals& table, const Entry& entry, const Hash& hash_input,
                             const Match& match) {
    uint64_t hash = std::hash<const Attrs*>()(entry.attrs);
    for (int index = 0; index < entry.input_count; ++index)
      hash = hash * 0x9E3779B97F4A7C15 + hash_input(index);
    const auto own = static_cast<int>(&entry - outline_.nodes.data());
    const int first = table.find_or_add(mix_hash(0, hash), own, [&](int place) {
      const Entry& other = outline_.nodes[place];
      bool is_alike = other.attrs == entry.attrs && other.input_count == entry.input_count &&
                      other.output_count == entry.output_count && other.decides >= entry.decides;
      for (int index = 0; is_alike && index < entry.input_count; ++index)
        is_alike = match(index, input_of(other, index));
      return is_alike;
    });
    return first == own ? nullptr : &outline_.nodes[first];
  }

  /// An earlier node that computes the same.
  const Entry* duplicate_of(const Entry& entry) {
    if (!options_.rewrite || !is_pure(*entry.op)) return nullptr;
    return earlier_alike(
        first_nodes_, entry,
        [&](int index) { return inputs_[index].step->id * uint64_t{16} + inputs_[index].output; },
        [&](int index, const Value& other) { return inputs_[index] == other; });
  }

  /// An earlier node whose outputs have the same dtypes and shapes, as in another layer of the same size.
  const Entry* twin_of(const Entry& entry) {
    const auto telling_constant = [&](int index, const Value& input) -> const Step* {
      const bool tells =
          input.step->kind == StepKind::constant &&
          (outline_.inputs_of(entry)[index].use == InputUse::constant || !is_floating(input.dtype()));
      return tells ? input.step : nullptr;
    };
    // The others are folded, or have outputs of their own kind.
    if (entry.write_count > 0 || entry.input_count == 0 ||
        !(entry.op->prepare || entry.op->kind == OpKind::view) ||
        std::ranges::all_of(inputs_,
                            [](const Value& input) { return input.step->kind == StepKind::constant; }))
      return nullptr;
    const Entry* twin = earlier_alike(
        first_shapes_, entry,
        [&](int index) {
          const Value& input = inputs_[index];
          return input.shape.size() * uint64_t{8} + input.shape.rank() +
                 std::hash<const Step*>()(telling_constant(index, input));
        },
        [&](int index, const Value& other) {
          const Value& input = inputs_[index];
          return input.shape == other.shape && input.dtype() == other.dtype() &&
                 telling_constant(index, input) == telling_constant(index, other);
        });
    const auto is_constant = [](const Value& output) { return output.step->kind == StepKind::constant; };
    return twin && std::ranges::none_of(outputs_of(*twin), is_constant) ? twin : nullptr;
  }

  std::vector<TensorInfo> infer(const Entry& entry) {
    infos_.clear();
    for (size_t index = 0; const Value& input : inputs_) {
      infos_.push_back({input.dtype(), input.shape, input.constant()});
      if (outline_.inputs_of(entry)[index].use == InputUse::constant && !infos_.back().value)
        fail("input {} decides a shape, so it must be known before its stage is planned", index);
      ++index;
    }
    std::vector<TensorInfo> outputs = entry.op->infer({entry.op->type, *entry.attrs, infos_});
    if (std::ssize(outputs) != entry.output_count) fail("its shape rule changed the number of outputs");
    if (entry.op->kind == OpKind::view) {
      outputs[0] = {inputs_[0].dtype(), outputs[0].shape.is_known() ? outputs[0].shape : inputs_[0].shape};
    }
    check_outputs(outputs);
    return outputs;
  }

  void bind_outputs(const Entry& entry) {
    const OpDef& op = *entry.op;
    const std::span<Value> values = outputs_of(entry);
    if (op.kind == OpKind::no_op) return;
    if (entry.constant) {
      check_tensor_limit(entry.constant.dtype(), entry.constant.shape());
      values[0] = add_constant(entry.constant, false);
      return;
    }
    if (op.kind == OpKind::variable) {
      check_outputs(entry.node->outputs);
      holders_[entry.id] = &program_.add(
          {.kind = StepKind::variable, .outputs = entry.node->outputs, .variables = {entry.id}});
      values[0] = holders_[entry.id]->output();
      return;
    }

    inputs_.clear();
    for (int index = 0; index < entry.input_count; ++index) inputs_.push_back(input_of(entry, index));
    if (const Entry* original = duplicate_of(entry)) {
      std::ranges::copy(outputs_of(*original), values.begin());
      return;
    }
    const Entry* twin = twin_of(entry);
    std::vector<TensorInfo> outputs = twin ? std::vector<TensorInfo>() : infer(entry);
    if (op.kind == OpKind::view) {
      values[0] = inputs_[0].as(twin ? outputs_of(*twin)[0].shape : outputs[0].shape);
      return;
    }
    for (const Value& output : twin ? outputs_of(*twin) : std::span<Value>())
      outputs.push_back({output.dtype(), output.shape});
    if (!outputs.empty() && std::ranges::all_of(outputs, [](const TensorInfo& output) {
          return static_cast<bool>(output.value);
        })) {
      std::ranges::transform(outputs, values.begin(),
                             [&](const TensorInfo& output) { return add_constant(output.value, true); });
      return;
    }
    if (!op.prepare) fail("the op has no kernel");
    Step step{.op = &op,
              .attrs = entry.attrs,
              .type = std::string(op.type),
              .inputs = {std::make_move_iterator(inputs_.begin()), std::make_move_iterator(inputs_.end())},
              .outputs = std::move(outputs),
              .nodes = {entry.id},
              .has_open_shape = entry.has_open_shape};
    if (should_fold(entry, step)) {
      std::ranges::transform(evaluate(op, {op.type, *entry.attrs, step.input_infos(), step.outputs}),
                             values.begin(), [&](const Tensor& value) { return add_constant(value, true); });
      return;
    }
    Step& added = add_computation(entry, std::move(step));
    for (int index = 0; index < std::min(std::ssize(values), std::ssize(added.outputs)); ++index)
      values[index] = added.output(index);
  }

  static void check_outputs(const std::vector<TensorInfo>& outputs) {
    for (const TensorInfo& output : outputs) {
      if (!output.shape.is_known()) fail("the shape of an output is still {} as it is to run", output.shape);
      check_tensor_limit(output.dtype, output.shape);
    }
  }

  bool should_fold(const Entry& entry, const Step& step) const {
    if (!is_pure(*step.op)) return false;
    const bool gives_reals = !step.outputs.empty() && is_floating(step.outputs[0].dtype);
    // Then reals are computed where they can be watched.
    if (gives_reals && options_.check_numerics && !entry.decides) return false;
    // Rules look for quantised weights as bytes.
    if (gives_reals && !entry.decides && step.inputs.size() == 1 && step.inputs[0].shape.rank() > 1 &&
        (step.inputs[0].dtype() == DType::int8 || step.inputs[0].dtype() == DType::uint8))
      return false;
    const bool can_be_steady = gives_reals && !step.op->can_fail;
    int64_t largest = largest_folded_constant;
    for (size_t index = 0; const Value& input : step.inputs) {
      if (outline_.inputs_of(entry)[index++].use == InputUse::shape) continue;
      if (input.step->kind != StepKind::constant) return false;
      if (!can_be_steady) largest = std::max(largest, input.shape.size());
    }
    return entry.decides ||
           (!is_excerpt(step) && std::ranges::all_of(step.outputs, [&](const TensorInfo& output) {
             return output.shape.size() <= largest;
           }));
  }

  Step& add_computation(const Entry& entry, Step&& step) {
    if (entry.write_count > 0) {
      step.outputs = step.input_infos();
      step.outputs.resize(entry.write_count);
      for (int index = 0; index < entry.write_count; ++index) {
        step.variables.push_back(variable_of(step.inputs[index]));
        last_writes_[step.variables.back()] = entry.id;
      }
      step.overwrites = outline_.inputs_of(entry)[0].use == InputUse::overwrite;
      step.after = last_write_;
    } else if (entry.op->kind == OpKind::stateful) {
      const int write = outline_.versions.any_write_before(entry.id);
      step.after = write < 0 ? nullptr : holders_.at(write);
    }
    Step& added = program_.add(std::move(step));
    if (added.is_write()) last_write_ = holders_[entry.id] = &added;
    return added;
  }

  const Outline& outline_;
  const SessionOptions& options_;
  Program& program_;
  /// As the outline numbers them.
  std::vector<Value> values_;
  /// By the step's id.
  Originals first_constants_;
  /// By the place in the outline.
  Originals first_nodes_;
  Originals first_shapes_;
  /// The steps of variables and of writes, by node.
  std::unordered_map<int, Step*> holders_;
  /// By variable.
  std::unordered_map<int, int> last_writes_;
  Step* last_write_ = nullptr;
  /// Of the node that is being bound.
  std::vector<Value> inputs_;
  std::vector<TensorInfo> infos_;
};

}  // namespace

void bind(const Outline& outline, std::span<const Feed> feeds, const SessionOptions& options,
          Program& program) {
  Binder binder(outline, options, program);
  binder.bind_feeds(feeds);
  for (const Entry& entry : outline.nodes) binder.bind_node(entry);
  binder.bind_results();
  for (int position = 0; Step & step : program.steps()) step.position = position++;
  program.remove_unused();
}

}  // namespace gradweave::plan
