#include <utility>

#include "core/fail.h"
#include "plan/passes.h"

namespace gradweave::plan {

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
             .inputs = std::move(inputs)};
  added.outputs = op.infer({op.type, *added.attrs, added.input_infos()});
  return program_.add(std::move(added));
}

Step& Rewriter::add(std::string name, std::vector<Value> inputs, std::vector<TensorInfo> outputs,
                    Kernel kernel) {
  return program_.add({.type = std::move(name),
                       .kernel = std::move(kernel),
                       .inputs = std::move(inputs),
                       .outputs = std::move(outputs)});
}

Value Rewriter::derive(std::string name, const std::string& variant, const Value& source, TensorInfo output,
                       Kernel kernel) {
  const std::string derivation = fmt::format("{} {} {}", name, variant, source.shape);
  Step*& known = derived_[{source.step, source.output, derivation}];
  if (known && known->alive) return known->output();
  Step& added = add(std::move(name), {source}, {std::move(output)}, std::move(kernel));
  known = &added;
  added.derivation = derivation;
  added.outlives_run = is_steady(source);
  added.nodes = step->nodes;
  return added.output();
}

bool Rewriter::is_steady(const Value& value) const {
  return value.step->kind == StepKind::constant ||
         (value.step->kind == StepKind::variable && !written_variables_.contains(value.step->variables[0]));
}

void Rewriter::replace(const Value& old, const Value& replacement) {
  // Either may refer to an input that is about to change.
  const Value from{old.step, old.output, {}};
  const Value to{replacement.step, replacement.output, {}};
  Program::redirect(from, to);
  const std::vector<int> absorbed = Program::remove_if_unused(*from.step);
  to.step->nodes.insert(to.step->nodes.end(), absorbed.begin(), absorbed.end());
}

void Rewriter::reimplement(std::string name, std::vector<Value> inputs, Kernel kernel) const {
  step->op = nullptr;
  step->type = std::move(name);
  step->kernel = std::move(kernel);
  const std::vector<Value> old_inputs = std::exchange(step->inputs, std::move(inputs));
  Program::record_uses(*step);
  for (const Value& old : old_inputs) {
    --old.step->use_counts[old.output];
    const std::vector<int> absorbed = Program::remove_if_unused(*old.step);
    step->nodes.insert(step->nodes.end(), absorbed.begin(), absorbed.end());
  }
}

void rewrite(Program& program) {
  Rewriter rewriter(program);
  for (const Phase phase : {Phase::simplify, Phase::fuse, Phase::chain}) {
    rewriter.phase = phase;
    std::vector<Step*> steps = order(program);
    if (phase == Phase::chain) std::ranges::reverse(steps);
    for (Step* step : steps) {
      if (!step->alive || !step->op || !step->op->rewrite) continue;
      rewriter.step = step;
      step->op->rewrite(rewriter);
    }
    program.remove_unused();
  }
}

}  // namespace gradweave::plan
