#include "plan/preparation.h"

#include "core/arithmetic.h"
#include "core/heap.h"
#include "core/workers.h"
#include "plan/way_back.h"
#include "tensor/memory.h"
#include "tensor/shelf.h"

namespace gradweave::plan {

using detail::Shelf;

void Preparation::Stage::run(std::span<void* const> input_data, std::span<void* const> output_data) const {
  const Kernel ready = prepare ? prepare({type, attrs, inputs, outputs}) : kernel;
  const size_t stride = round_up(static_cast<int64_t>(ready.worker_scratch_bytes), memory_alignment);
  const std::shared_ptr<void> scratch = allocate(ready.scratch_bytes);
  const std::shared_ptr<void> worker_scratch = allocate(stride * worker_count());
  ready.run({input_data, output_data, scratch.get(), static_cast<std::byte*>(worker_scratch.get()), stride});
}

bool Preparation::can_replace_source() const {
  if (std::ranges::any_of(stages, [](const Stage& stage) { return stage.operands.empty(); })) return false;
  const size_t first = stages[0].operands[0];
  if (!sources[first] || !Shelf::holds(sources[first])) return false;
  for (size_t place = 0; place < stages.size(); ++place) {
    const Stage& stage = stages[place];
    if (stage.operands[0] != (place == 0 ? first : sources.size() + place - 1) || !WayBack::can_undo(stage))
      return false;
  }
  return true;
}

void Preparation::run(std::span<void* const> variables, Tensor& value) const {
  std::optional<WayBack> way_back;
  if (can_replace_source()) way_back.emplace();
  std::vector<Tensor> held;
  std::vector<void*> values;
  for (size_t variable = 0; const Tensor& source : sources) {
    held.push_back(source ? Shelf::borrow(source) : Tensor());
    values.push_back(source ? held.back().data() : variables[variable++]);
  }
  for (const Stage& stage : stages) {
    std::vector<void*> inputs;
    for (const size_t operand : stage.operands) inputs.push_back(values[operand]);
    for (const TensorInfo& output : stage.outputs) {
      held.push_back(values.size() == result ? value : Tensor::uninitialized(output.dtype, output.shape));
      values.push_back(held.back().data());
    }
    stage.run(inputs, std::span(values).last(stage.outputs.size()));
    if (way_back && !way_back->add(stage, held[stage.operands[0]], held.back())) way_back.reset();
  }
  held.clear();
  if (way_back && Shelf::clear(sources[stages[0].operands[0]], std::bind_front(std::move(*way_back), value)))
    return_free_memory();
}

}  // namespace gradweave::plan
