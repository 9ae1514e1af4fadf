#include <utility>

#include "core/fail.h"
#include "plan/passes.h"

namespace gradweave::plan {
namespace {

/// Each kept value has a recipe of its own, so long ones would make planning quadratic.
constexpr int longest_recipe = 32;

/// Whether the session may keep the step's results: they are repeatable, and take no more room than its
/// inputs.
bool can_be_kept(const Step& step) {
  if (!step.derivation.empty()) return true;
  if (!step.op || step.is_needed() || !is_pure(*step.op)) return false;
  int64_t room = largest_folded_constant;
  for (const Value& input : step.inputs) room += input.shape.size();
  return std::ranges::all_of(step.outputs, [&](const TensorInfo& output) {
    return output.dtype != DType::string && size_of(output.dtype) > 0 && output.shape.size() <= room;
  });
}

}  // namespace

Rewriter::Rewriter(Program& program) : program_(program) {
  for (const Step& candidate : program.steps()) {
    if (candidate.is_write())
      written_variables_.insert(candidate.variables.begin(), candidate.variables.end());
  }
}

Step& Rewriter::add(const OpDef& op, std::vector<Value> inputs, Attrs attrs) {
  Step added{.op = &op,
             .attrs = program_.keep(std::move(attrs)),
             .type = std::string(op.type),
             .inputs = std::move(inputs),
             .nodes = own_node()};
  added.outputs = op.infer({op.type, *added.attrs, added.input_infos()});
  return classify(program_.add(std::move(added)));
}

Step& Rewriter::add(std::string name, std::vector<Value> inputs, std::vector<TensorInfo> outputs,
                    Kernel kernel) {
  return program_.add({.type = std::move(name),
                       .kernel = std::move(kernel),
                       .inputs = std::move(inputs),
                       .outputs = std::move(outputs),
                       .nodes = own_node()});
}

NodeIds Rewriter::own_node() const { return step->nodes.empty() ? NodeIds() : NodeIds{step->nodes[0]}; }

Value Rewriter::constant(const Tensor& value) {
  return classify(program_.add({.kind = StepKind::constant,
                                .outputs = {{value.dtype(), value.shape(), value}},
                                .is_folded = true}))
      .output();
}

Value Rewriter::derive(std::string name, const std::string& variant, const Value& source, TensorInfo output,
                       Kernel kernel) {
  std::string derivation = name + ' ' + variant;
  // From the back, since a weight's derivations come after its many other uses.
  for (size_t use = source.step->uses.size(); use-- > 0;) {
    Step& known = *source.step->uses[use].reader;
    if (known.alive && known.derivation == derivation && known.inputs[0] == source) return known.output();
  }
  Step& added = add(std::move(name), {source}, {std::move(output)}, std::move(kernel));
  added.derivation = std::move(derivation);
  return classify(added).output();
}

Step& Rewriter::classify(Step& candidate) const {
  if (!std::ranges::all_of(candidate.inputs, [](const Value& input) { return input.is_steady(); })) {
    candidate.steady_steps = -1;
    candidate.is_constant = false;
    return candidate;
  }
  bool is_steady =
      candidate.kind == StepKind::constant ||
      (candidate.kind == StepKind::variable && !written_variables_.contains(candidate.variables[0])) ||
      (candidate.kind == StepKind::compute && can_be_kept(candidate));
  int steps = candidate.kind == StepKind::compute ? 1 : 0;
  bool is_constant = candidate.kind != StepKind::variable;
  for (const Value& input : candidate.inputs) {
    steps += input.step->steady_steps;
    is_constant &= input.step->is_constant;
  }
  is_steady &= steps <= longest_recipe;
  candidate.steady_steps = is_steady ? steps : -1;
  candidate.is_constant = is_steady && is_constant;
  return candidate;
}

void Rewriter::replace(const Value& old, const Value& replacement) {
  // Either may refer to an input that is about to change.
  const Value from{old.step, old.output, {}};
  const Value to{replacement.step, replacement.output, {}};
  Program::redirect(from, to);
  to.step->nodes.append(Program::remove_if_unused(*from.step));
}

void Rewriter::reimplement(std::string name, std::vector<Value> inputs, Kernel kernel) const {
  step->op = nullptr;
  step->type = std::move(name);
  step->kernel = std::move(kernel);
  const std::vector<Value> old_inputs = std::exchange(step->inputs, std::move(inputs));
  Program::record_uses(*step);
  for (const Value& old : old_inputs) {
    --old.step->use_counts[old.output];
    step->nodes.append(Program::remove_if_unused(*old.step));
  }
}

void rewrite(Program& program, Precision precision, SessionStore& store) {
  Rewriter rewriter(program);
  rewriter.precision = precision;
  for (const Phase phase : {Phase::simplify, Phase::combine, Phase::fuse, Phase::chain}) {
    rewriter.phase = phase;
    std::vector<Step*> steps = order(program);
    for (Step* step : steps) rewriter.classify(*step);
    if (phase == Phase::chain) {
      keep_steady_values(program, steps, store);
      std::ranges::reverse(steps);
    }
    const auto visit = [&](Step& step) {
      if (!step.alive || !step.op || !step.op->rewrite) return;
      // What follows from constants is computed only once, which no rule could improve on.
      if (phase != Phase::chain && rewriter.classify(step).is_constant) return;
      rewriter.step = &step;
      step.op->rewrite(rewriter);
    };
    for (Step* step : steps) {
      size_t added = program.steps().size();
      visit(*step);
      while (added < program.steps().size()) visit(program.steps()[added++]);
    }
    program.remove_unused();
  }
}

}  // namespace gradweave::plan
