#include <utility>

#include "core/limit_checks.h"
#include "core/session_access.h"
#include "plan/arena_layout.h"
#include "plan/passes.h"
#include "tensor/shelf.h"

namespace gradweave::plan {
namespace {

class Layout {
 public:
  Layout(const detail::GraphState& graph, const Request& request, int threads, SessionStore& store)
      : graph_(graph),
        first_result_(Slot::first_feed + static_cast<int>(request.feeds.size())),
        threads_(threads),
        store_(store) {
    plan_.results.resize(request.fetches.size());
  }

  void note_fetch(const Step& step) {
    first_fetches_.try_emplace({step.inputs[0].step, step.inputs[0].output}, step.place);
  }

  void add(Step& step) {
    std::vector<Place>& places = places_[&step];
    switch (step.kind) {
      case StepKind::constant:
        places = {{{.fixed = plan_.constants.emplace_back(step.outputs[0].value).data()}}};
        count_weights(step.outputs[0].value);
        if (step.is_folded) plan_.own_bytes += step.outputs[0].value.byte_size();
        break;
      case StepKind::feed: places = {{{.region = Slot::first_feed + step.place}}}; break;
      case StepKind::variable:
        places = {{{.fixed = stored(step.variables[0]).value.data()}}};
        count_weights(stored(step.variables[0]).value);
        break;
      case StepKind::fetch: add_fetch(step); break;
      case StepKind::compute: add_computation(step, places); break;
      case StepKind::target: break;
    }
    for (size_t index = 0; index < places.size(); ++index) {
      places[index].uses_left = step.use_counts[index];
      if (places[index].uses_left == 0) arena_.give_back(places[index].block);
    }
    for (size_t index = 0; index < step.inputs.size(); ++index) {
      const Value& input = step.inputs[index];
      if (input.step->kind == StepKind::variable && !(step.overwrites && index == 0)) {
        plan_.reads.push_back(&stored(input.step->variables[0]));
      }
      if (Place& place = place_of(input); --place.uses_left == 0) arena_.give_back(place.block);
    }
  }

  Plan finish() {
    plan_.instructions.shrink_to_fit();
    plan_.arena_bytes = plan_.memory.arena_bytes = arena_.size();
    // An instruction with its slots, operands and kernel.
    constexpr size_t instruction_bytes = 1536;
    plan_.own_bytes += plan_.instructions.size() * instruction_bytes;
    const auto by_node = [](const StoredVariable* variable) { return variable->node; };
    for (std::vector<StoredVariable*>* variables : {&plan_.reads, &plan_.writes}) {
      std::ranges::sort(*variables, {}, by_node);
      variables->erase(std::unique(variables->begin(), variables->end()), variables->end());
    }
    return std::move(plan_);
  }

 private:
  struct Place {
    Slot slot;
    ArenaLayout::Block block = {};
    int uses_left = 0;
  };

  Place& place_of(const Value& value) { return places_.at(value.step)[value.output]; }
  StoredVariable& stored(int variable) { return store_.variable(graph_.nodes[variable]); }

  void count_weights(const Tensor& value) {
    if (counted_.insert(detail::Shelf::identity(value)).second)
      plan_.memory.weight_bytes += static_cast<int64_t>(value.byte_size());
  }

  Instruction& start_instruction(const Step& step) {
    Instruction& instruction = plan_.instructions.emplace_back();
    instruction.type = step.type;
    instruction.nodes = step.nodes;
    std::ranges::sort(instruction.nodes);
    instruction.nodes.erase(std::unique(instruction.nodes.begin(), instruction.nodes.end()),
                            instruction.nodes.end());
    instruction.nodes.shrink_to_fit();
    instruction.input_count = step.inputs.size();
    instruction.slots.reserve(step.inputs.size() + step.outputs.size());
    instruction.operands.reserve(step.inputs.size() + step.outputs.size());
    for (const Value& input : step.inputs) {
      instruction.slots.push_back(place_of(input).slot);
      instruction.operands.push_back({input.dtype(), input.shape});
    }
    plan_.most_slots = std::max(plan_.most_slots, step.inputs.size() + step.outputs.size() + 1);
    return instruction;
  }

  void add_fetch(const Step& step) {
    if (place_of(step.inputs[0]).slot.region == first_result_ + step.place) {
      plan_.results[step.place] = {step.inputs[0].dtype(), step.inputs[0].shape};
      return;
    }
    Instruction& instruction = start_instruction(step);
    const TensorInfo& result = plan_.results[step.place] = instruction.operands[0];
    instruction.type = "Fetch";
    instruction.slots.push_back({.region = first_result_ + step.place});
    instruction.operands.push_back(result);
    instruction.kernel.run = [dtype = result.dtype, count = result.shape.size()](const Buffers& data) {
      copy_elements(dtype, data.inputs[0], data.outputs[0], count);
    };
  }

  void add_computation(const Step& step, std::vector<Place>& places) {
    Instruction& instruction = start_instruction(step);
    try {
      if (!step.recipe) instruction.kernel = step.op ? step.prepare() : step.kernel;
      if (step.recipe) {
        instruction.derived = store_.derived(step.recipe, step.outputs[0], step.kernel);
        for (const Tensor& constant : step.recipe->constants) {
          if (!step.recipe->undo) count_weights(constant);
        }
        if (counted_.insert(instruction.derived->value.data()).second)
          plan_.memory.derived_bytes += static_cast<int64_t>(instruction.derived->value.byte_size());
      }
      for (size_t index = 0; index < step.outputs.size(); ++index) {
        places.push_back(place_output(step, index, instruction));
        instruction.slots.push_back(places.back().slot);
        instruction.operands.push_back({step.outputs[index].dtype, step.outputs[index].shape});
      }
      place_scratch(instruction);
      const uint64_t bytes = arena_.size() + plan_.string_count * sizeof(std::string);
      check_limit(&Limits::run_bytes, bytes, "a run that takes {} bytes up to this node", bytes);
      if (step.op && step.op->kind == OpKind::random) attach_stream(*step.attrs, instruction);
    } catch (...) {
      graph_.rethrow_at(step.type, step.nodes);
    }
    plan_.has_state |= step.is_write() ||
                       (step.op && (step.op->kind == OpKind::random || step.op->kind == OpKind::stateful));
  }

  Place place_output(const Step& step, size_t index, const Instruction& instruction) {
    if (instruction.derived) return {{.fixed = instruction.derived->value.data()}};
    if (step.is_write())
      return {{.fixed = plan_.writes.emplace_back(&stored(step.variables[index]))->value.data()}};

    const TensorInfo& output = step.outputs[index];
    if (size_of(output.dtype) == 0) fail("cannot compute with the type {}", output.dtype);
    if (output.dtype == DType::string) {
      const Slot slot{Slot::strings, plan_.string_count * sizeof(std::string)};
      plan_.string_count += output.shape.size();
      return {slot};
    }
    // What is fetched is computed where the caller gets it.
    if (const auto fetch = first_fetches_.find({&step, index}); fetch != first_fetches_.end())
      return {{.region = first_result_ + fetch->second}};
    for (const auto& [written, read] : step.in_place) {
      const Value& input = step.inputs[read];
      Place& old = place_of(input);
      if (written == static_cast<int>(index) && old.uses_left == 1 && old.block.bytes > 0 &&
          input.dtype() == output.dtype && input.shape.size() == output.shape.size()) {
        return {old.slot, std::exchange(old.block, {})};
      }
    }
    const ArenaLayout::Block block =
        arena_.take(checked_product(output.shape.size(), static_cast<int64_t>(size_of(output.dtype))));
    return {{Slot::arena, static_cast<size_t>(block.offset)}, block};
  }

  void place_scratch(Instruction& instruction) {
    const int64_t stride =
        round_up(static_cast<int64_t>(instruction.kernel.worker_scratch_bytes), memory_alignment);
    const ArenaLayout::Block shared = arena_.take(static_cast<int64_t>(instruction.kernel.scratch_bytes));
    const ArenaLayout::Block workers = arena_.take(checked_product(stride, threads_));
    plan_.memory.scratch_bytes = std::max(plan_.memory.scratch_bytes, shared.bytes + workers.bytes);
    instruction.scratch_offset = shared.offset;
    instruction.worker_scratch_offset = workers.offset;
    instruction.worker_stride = stride;
    arena_.give_back(workers);
    arena_.give_back(shared);
  }

  void attach_stream(const Attrs& attrs, Instruction& instruction) {
    instruction.random_key = stream_key(attrs);
    uint64_t* counter = &store_.random_counter(instruction.random_key);
    instruction.random_counter = counter;
    if (streams_.insert(counter).second) plan_.random_counters.push_back(counter);
  }

  const detail::GraphState& graph_;
  int first_result_;
  int threads_;
  SessionStore& store_;
  Plan plan_;
  ArenaLayout arena_;
  std::unordered_map<const Step*, std::vector<Place>> places_;
  /// The place in the call, by step and output.
  std::map<std::pair<const Step*, size_t>, int> first_fetches_;
  std::unordered_set<const uint64_t*> streams_;
  std::unordered_set<const void*> counted_;
};

}  // namespace

Plan lay_out(const detail::GraphState& graph, const Request& request, const std::vector<Step*>& steps,
             int threads, SessionStore& store) {
  Layout layout(graph, request, threads, store);
  for (const Step* step : steps) {
    if (step->kind == StepKind::fetch) layout.note_fetch(*step);
  }
  for (Step* step : steps) layout.add(*step);
  return layout.finish();
}

}  // namespace gradweave::plan
