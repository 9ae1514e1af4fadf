// Sets the steady values apart. All the steps behind one of them become a single step, whose inner values
// exist only while it runs: a filter that is scaled and then packed is kept once, packed.
#include "plan/passes.h"
#include "plan/preparation.h"
#include "plan/recipe.h"
#include "tensor/shelf.h"

namespace gradweave::plan {
namespace {

using Ancestry = SmallVector<Step*, 16>;

/// The step and all that it follows from: sources first, and then inputs before their readers.
Ancestry ancestry_of(Step& last) {
  Ancestry steps{&last};
  for (size_t next = 0; next < steps.size(); ++next) {
    for (const Value& input : steps[next]->inputs) {
      if (std::ranges::count(steps, input.step) == 0) steps.push_back(input.step);
    }
  }
  // Positions differ from plan to plan, so they must not decide the order.
  std::ranges::stable_sort(steps, {}, &Step::steady_steps);
  return steps;
}

/// As a Preparation numbers its values.
size_t number_in(const Ancestry& ancestry, const Value& value) {
  size_t number = value.output;
  for (Step* const* step = ancestry.begin(); *step != value.step; ++step) number += (*step)->outputs.size();
  return number;
}

Recipe recipe_of(const Value& value, const Ancestry& ancestry) {
  Recipe recipe;
  std::vector<int64_t>& structure = recipe.structure;
  structure.reserve(8 * ancestry.size());
  for (const Step* step : ancestry) {
    structure.push_back(static_cast<int64_t>(step->kind));
    if (step->kind == StepKind::constant) {
      const Tensor& constant = step->outputs[0].value;
      const bool is_copy = (step->is_folded || is_small(constant)) && !detail::Shelf::holds(constant);
      structure.push_back(is_copy);
      (is_copy ? recipe.copied_constants : recipe.shared_constants).push_back(constant);
    }
    if (step->kind == StepKind::variable) recipe.variables.push_back(step->variables[0]);
    if (step->kind != StepKind::compute) continue;
    if (step->op) recipe.attrs.push_back(*step->attrs);
    (recipe.derivations += step->derivation) += ';';
    structure.insert(structure.end(), {reinterpret_cast<intptr_t>(step->op), std::ssize(step->inputs)});
    for (const Value& input : step->inputs) {
      structure.insert(structure.end(), {static_cast<int64_t>(number_in(ancestry, input)),
                                         static_cast<int64_t>(input.dtype()), input.shape.rank()});
      structure.insert(structure.end(), input.shape.dims().begin(), input.shape.dims().end());
    }
  }
  structure.push_back(value.output);
  return recipe;
}

Preparation preparation_of(const Value& value, const Ancestry& ancestry) {
  Preparation preparation{.result = number_in(ancestry, value)};
  for (const Step* step : ancestry) {
    if (step->kind != StepKind::compute) {
      preparation.sources.push_back(step->kind == StepKind::constant ? step->outputs[0].value : Tensor());
      continue;
    }
    const bool only_moves =
        step->only_packs || (step->op && step->op->kind == OpKind::rearranges && step->type == "Transpose");
    Preparation::Stage& stage =
        preparation.stages.emplace_back(Preparation::Stage{step->op ? step->op->prepare : nullptr,
                                                           step->type,
                                                           step->op ? *step->attrs : Attrs(),
                                                           step->kernel,
                                                           step->input_infos(),
                                                           step->outputs,
                                                           {},
                                                           step->inverse,
                                                           only_moves});
    for (TensorInfo& input : stage.inputs) {
      if (input.value && detail::Shelf::holds(input.value)) input.value = {};
    }
    for (const Value& input : step->inputs) stage.operands.push_back(number_in(ancestry, input));
  }
  return preparation;
}

Step kept_step(const Value& value, SessionStore& store) {
  const Ancestry ancestry = ancestry_of(*value.step);
  Recipe recipe = recipe_of(value, ancestry);
  Step kept{
      .type = value.step->type, .outputs = {value.step->outputs[value.output]}, .kept = store.find(recipe)};
  for (Step* step : ancestry) {
    if (step->kind == StepKind::variable) kept.inputs.push_back(step->output());
    if (step->kind == StepKind::compute) kept.nodes.append(step->nodes);
    kept.has_open_shape |= step->has_open_shape;
  }
  if (!kept.kept) kept.kept = store.keep(std::move(recipe), preparation_of(value, ancestry));
  return kept;
}

/// What is only fetched or assigned would be kept for no gain.
bool computes_with(const Step* reader) {
  return reader->kind == StepKind::compute && reader->steady_steps < 0 && !reader->is_write() &&
         !reader->kept;
}

}  // namespace

bool is_excerpt(const Step& step) {
  if (!step.has_open_shape || !step.op || step.op->kind != OpKind::rearranges || step.op->can_fail ||
      step.inputs.empty())
    return false;
  const Value& whole = step.inputs[0];
  return whole.step->kind != StepKind::compute && !whole.step->is_folded && is_floating(whole.dtype()) &&
         step.outputs[0].shape.size() < whole.shape.size();
}

void keep_steady_values(Program& program, const std::vector<Step*>& steps, SessionStore& store) {
  // Readers first, so that every recipe starts from constants and variables.
  for (auto place = steps.rbegin(); place != steps.rend(); ++place) {
    Step& step = **place;
    if (!step.alive || step.kind != StepKind::compute || step.steady_steps < 0) continue;
    for (int output = 0; output < std::ssize(step.outputs) && !is_excerpt(step); ++output) {
      const Value value = step.output(output);
      if (std::ranges::any_of(Program::readers(value), computes_with))
        Program::redirect(value, program.add(kept_step(value, store)).output());
    }
    Program::remove_if_unused(step);
  }
}

}  // namespace gradweave::plan
