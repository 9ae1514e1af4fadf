// Sets the steady values apart. All the steps behind one of them become a single step, whose inner values
// exist only while it runs: a filter that is scaled and then packed is kept once, packed.
#include <bit>
#include <numeric>

#include "core/fail.h"
#include "core/workers.h"
#include "plan/passes.h"
#include "plan/recipe.h"
#include "tensor/memory.h"
#include "tensor/shelf.h"

namespace gradweave::plan {
namespace {

/// Runs steps one after another in memory of its own. Values are numbered: the sources, then each step's
/// outputs.
class Preparation {
 public:
  struct Stage {
    const OpDef* op;
    std::string type;
    Attrs attrs;
    Kernel kernel;
    std::vector<TensorInfo> inputs;
    std::vector<TensorInfo> outputs;
    std::vector<size_t> operands;
  };

  /// A constant, or no tensor for the next of the kernel's inputs.
  std::vector<Tensor> sources;
  std::vector<Stage> stages;
  size_t result = 0;

  void operator()(const Buffers& data) const {
    std::vector<void*> values;
    std::vector<Tensor> held;
    for (size_t input = 0; const Tensor& source : sources)
      values.push_back(source ? held.emplace_back(detail::Shelf::borrow(source)).data()
                              : data.inputs[input++]);
    for (const Stage& stage : stages) {
      std::vector<void*> inputs;
      for (const size_t operand : stage.operands) inputs.push_back(values[operand]);
      for (const TensorInfo& output : stage.outputs) {
        values.push_back(values.size() == result
                             ? data.outputs[0]
                             : held.emplace_back(Tensor::uninitialized(output.dtype, output.shape)).data());
      }
      const Kernel kernel =
          stage.op ? stage.op->prepare({stage.type, stage.attrs, stage.inputs, stage.outputs}) : stage.kernel;
      const size_t stride = round_up(static_cast<int64_t>(kernel.worker_scratch_bytes), memory_alignment);
      const std::shared_ptr<void> scratch = allocate(kernel.scratch_bytes);
      const std::shared_ptr<void> worker_scratch = allocate(stride * worker_count());
      kernel.run({inputs, std::span(values).last(stage.outputs.size()), scratch.get(),
                  static_cast<std::byte*>(worker_scratch.get()), stride});
    }
  }
};

/// Packs the elements' own numbers in the place of source `index`, which shows where each has gone.
Tensor unpacked(Preparation packing, size_t index, const Shape& shape, const Tensor& packed) {
  // As reals, these are neither subnormal nor NaN.
  constexpr uint32_t first_number = 1 << 23;
  Tensor numbers = Tensor::uninitialized(DType::float32, shape);
  std::iota(static_cast<uint32_t*>(numbers.data()), static_cast<uint32_t*>(numbers.data()) + numbers.size(),
            first_number);
  packing.sources[index] = numbers;
  Tensor places(DType::float32, packed.shape());
  packing({{}, std::array{places.data()}});
  const std::span<float> elements = numbers.values<float>();
  for (const float* element = packed.values<float>().data(); const float place : places.values<float>()) {
    if (const auto number = std::bit_cast<uint32_t>(place)) elements[number - first_number] = *element;
    ++element;
  }
  return numbers;
}

/// Notes in the recipe if its value can stand in for its constant.
void note_undo(const std::vector<Step*>& steps, Preparation packing, Recipe& recipe) {
  const auto keeps_elements = [](const Step* step) {
    return step->kind == StepKind::constant || step->only_packs ||
           (step->op && step->op->kind == OpKind::rearranges && step->type == "Transpose");
  };
  const auto source = std::ranges::find_if(packing.sources, [](const Tensor& one) {
    return one && detail::Shelf::holds(one) && one.size() < 1 << 30;
  });
  if (source == packing.sources.end() || !std::ranges::all_of(steps, keeps_elements)) return;
  // The constant is going to hold this function, which so must not hold the constant.
  recipe.rearranged = std::exchange(*source, {});
  recipe.undo = [packing, index = source - packing.sources.begin(), shape = recipe.rearranged.shape()](
                    const Tensor& value) { return unpacked(packing, index, shape, value); };
}

/// The step and all that it follows from: sources first, and then inputs before their readers.
std::vector<Step*> ancestry_of(Step& last) {
  std::vector<Step*> steps{&last};
  for (size_t next = 0; next < steps.size(); ++next) {
    for (const Value& input : steps[next]->inputs) {
      if (std::ranges::count(steps, input.step) == 0) steps.push_back(input.step);
    }
  }
  // Positions differ from plan to plan, so they must not decide the order.
  std::ranges::stable_sort(steps, {}, &Step::steady_steps);
  return steps;
}

Step kept_step(const Value& value) {
  auto recipe = std::make_shared<Recipe>();
  Step kept{.type = value.step->type, .outputs = {value.step->outputs[value.output]}, .recipe = recipe};
  Preparation preparation;
  std::map<const Step*, size_t> first_outputs;
  size_t values = 0;
  const std::vector<Step*> ancestry = ancestry_of(*value.step);
  for (Step* step : ancestry) {
    first_outputs[step] = values;
    values += step->outputs.size();
    if (step->kind != StepKind::compute) {
      preparation.sources.push_back(step->kind == StepKind::constant ? step->outputs[0].value : Tensor());
      if (step->kind == StepKind::variable) kept.inputs.push_back(step->output());
      recipe->structure += step->kind == StepKind::constant ? "constant;" : "variable;";
      if (step->kind == StepKind::constant) recipe->constants.push_back(step->outputs[0].value);
      if (step->kind == StepKind::variable) recipe->variables.push_back(step->variables[0]);
      continue;
    }
    Preparation::Stage& stage =
        preparation.stages.emplace_back(Preparation::Stage{step->op,
                                                           step->type,
                                                           step->op ? *step->attrs : Attrs(),
                                                           step->kernel,
                                                           step->input_infos(),
                                                           step->outputs,
                                                           {}});
    for (TensorInfo& input : stage.inputs) {
      if (input.value && detail::Shelf::holds(input.value)) input.value = {};
    }
    recipe->attrs.push_back(stage.attrs);
    recipe->structure += fmt::format("{} {}", static_cast<const void*>(step->op), step->derivation);
    for (const Value& input : step->inputs) {
      stage.operands.push_back(first_outputs.at(input.step) + input.output);
      recipe->structure += fmt::format(" {} {} {}", stage.operands.back(), input.dtype(), input.shape);
    }
    recipe->structure += ';';
    kept.nodes.insert(kept.nodes.end(), step->nodes.begin(), step->nodes.end());
  }
  preparation.result = first_outputs.at(value.step) + value.output;
  recipe->structure += std::to_string(value.output);
  note_undo(ancestry, preparation, *recipe);
  kept.kernel.run = std::move(preparation);
  return kept;
}

/// What is only fetched or assigned would be kept for no gain.
bool computes_with(const Step* reader) {
  return reader->kind == StepKind::compute && reader->steady_steps < 0 && !reader->is_write() &&
         !reader->recipe;
}

}  // namespace

void keep_steady_values(Program& program, const std::vector<Step*>& steps) {
  // Readers first, so that every recipe starts from constants and variables.
  for (auto place = steps.rbegin(); place != steps.rend(); ++place) {
    Step& step = **place;
    if (!step.alive || step.kind != StepKind::compute || step.steady_steps < 0) continue;
    for (int output = 0; output < std::ssize(step.outputs); ++output) {
      const Value value = step.output(output);
      if (std::ranges::any_of(Program::readers(value), computes_with))
        Program::redirect(value, program.add(kept_step(value)).output());
    }
    Program::remove_if_unused(step);
  }
}

}  // namespace gradweave::plan
