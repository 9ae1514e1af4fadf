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
  Layout(const detail::GraphState& graph, size_t feed_count, int threads, SessionStore& store)
      : graph_(graph),
        first_result_(Slot::first_feed + static_cast<int>(feed_count)),
        threads_(threads),
        store_(store) {}

  Plan lay_out(const std::vector<Step*>& steps) {
    number_places(steps);
    for (Step* step : steps) add(*step);
    return finish();
  }

 private:
  struct Place {
    Slot slot;
    ArenaLayout::Block block = {};
    int uses_left = 0;
    /// The first place in the call at which it is fetched, or -1.
    int fetch = -1;
  };

  void number_places(const std::vector<Step*>& steps) {
    size_t instructions = 0, constants = 0, kept = 0;
    places_.reserve(steps.size());
    for (const Step* step : steps) {
      if (step->id >= std::ssize(first_places_)) first_places_.resize(size_t{2} * step->id + 1);
      first_places_[step->id] = places_.size();
      places_.resize(places_.size() + step->outputs.size());
      instructions +=
          (step->kind == StepKind::compute && !is_settled(*step)) || step->kind == StepKind::fetch;
      constants += step->kind == StepKind::constant;
      kept += step->kept != nullptr;
      if (step->kind != StepKind::fetch) continue;
      if (int& fetch = place_of(step->inputs[0]).fetch; fetch < 0) fetch = step->place;
      plan_.results.emplace_back();
    }
    plan_.instructions.reserve(instructions);
    plan_.constants.reserve(constants);
    plan_.kept.reserve(kept);
  }

  /// Whether its value is there, and will never change.
  static bool is_settled(const Step& step) {
    return step.kept && step.kept->variables.empty() && step.kept->version == step.kept->source_version();
  }

  void add(Step& step) {
    const std::span<Place> places(places_.data() + first_places_[step.id], step.outputs.size());
    switch (step.kind) {
      case StepKind::constant:
        places[0].slot = {.fixed = plan_.constants.emplace_back(step.outputs[0].value).data()};
        count_weights(step.outputs[0].value);
        if (step.is_folded) plan_.own_bytes += step.outputs[0].value.byte_size();
        break;
      case StepKind::feed: places[0].slot = {.region = Slot::first_feed + step.place}; break;
      case StepKind::variable:
        places[0].slot = {.fixed = stored(step.variables[0]).value.data()};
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
    plan_.arena_bytes = plan_.memory.arena_bytes = arena_.size();
    plan_.memory.weight_bytes = distinct_bytes(weights_);
    plan_.memory.derived_bytes = distinct_bytes(derived_);
    // An instruction with its operands and kernel.
    constexpr size_t instruction_bytes = 1024;
    plan_.own_bytes += plan_.instructions.size() * instruction_bytes;
    const auto by_node = [](const StoredVariable* variable) { return variable->node; };
    for (std::vector<StoredVariable*>* variables : {&plan_.reads, &plan_.writes}) {
      std::ranges::sort(*variables, {}, by_node);
      variables->erase(std::unique(variables->begin(), variables->end()), variables->end());
    }
    return std::move(plan_);
  }

  Place& place_of(const Value& value) { return places_[first_places_[value.step->id] + value.output]; }
  StoredVariable& stored(int variable) { return store_.variable(graph_.nodes[variable]); }

  /// The addresses and sizes of tensors, some of them perhaps several times.
  using Storage = std::vector<std::pair<const void*, size_t>>;

  void count_weights(const Tensor& value) {
    weights_.emplace_back(detail::Shelf::identity(value), value.byte_size());
  }

  static int64_t distinct_bytes(Storage& storage) {
    std::ranges::sort(storage);
    int64_t bytes = 0;
    for (size_t index = 0; index < storage.size(); ++index) {
      if (index + 1 == storage.size() || storage[index + 1].first != storage[index].first)
        bytes += static_cast<int64_t>(storage[index].second);
    }
    return bytes;
  }

  Instruction& start_instruction(const Step& step) {
    Instruction& instruction = plan_.instructions.emplace_back();
    instruction.type = step.type;
    NodeIds nodes = step.nodes;
    std::ranges::sort(nodes);
    instruction.nodes.append(std::span(nodes.begin(), std::unique(nodes.begin(), nodes.end())));
    instruction.input_count = step.inputs.size();
    instruction.operands.reserve(step.inputs.size() + step.outputs.size());
    for (const Value& input : step.inputs)
      instruction.operands.push_back({place_of(input).slot, input.dtype(), input.shape});
    plan_.most_operands = std::max(plan_.most_operands, step.inputs.size() + step.outputs.size() + 1);
    return instruction;
  }

  void add_fetch(const Step& step) {
    const TensorInfo& result = plan_.results[step.place] = {step.inputs[0].dtype(), step.inputs[0].shape};
    if (place_of(step.inputs[0]).slot.region == first_result_ + step.place) return;
    Instruction& instruction = start_instruction(step);
    instruction.type = "Fetch";
    instruction.operands.push_back({{.region = first_result_ + step.place}, result.dtype, result.shape});
    instruction.kernel.run = [dtype = result.dtype, count = result.shape.size()](const Buffers& data) {
      copy_elements(dtype, data.inputs[0], data.outputs[0], count);
    };
  }

  void add_kept(const Step& step, Place& place) {
    DerivedValue& derived = *plan_.kept.emplace_back(step.kept);
    const TensorInfo& form = step.outputs[0];
    place.slot = {.fixed = store_.data_of(derived, form)};
    derived_.emplace_back(place.slot.fixed, derived.value.byte_size());
    if (step.has_open_shape) plan_.own_bytes += derived.value.byte_size();
    for (const Tensor& source : derived.preparation.sources) {
      if (source && !derived.replaces_constant) count_weights(source);
    }
    if (is_settled(step)) return;
    Instruction& instruction = start_instruction(step);
    instruction.derived = &derived;
    instruction.operands.push_back({place.slot, form.dtype, form.shape});
  }

  void add_computation(Step& step, std::span<Place> places) {
    try {
      if (step.kept) return add_kept(step, places[0]);
      Instruction& instruction = start_instruction(step);
      instruction.kernel = step.op ? step.prepare() : std::move(step.kernel);
      for (size_t index = 0; index < step.outputs.size(); ++index) {
        places[index] = place_output(step, index, places[index].fetch);
        instruction.operands.push_back(
            {places[index].slot, step.outputs[index].dtype, step.outputs[index].shape});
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

  Place place_output(const Step& step, size_t index, int fetch) {
    if (step.is_write())
      return {{.fixed = plan_.writes.emplace_back(&stored(step.variables[index]))->value.data()}};

    const TensorInfo& output = step.outputs[index];
    if (size_of(output.dtype) == 0) fail("cannot compute with the type {}", output.dtype);
    if (output.dtype == DType::string) {
      const Slot slot{.region = Slot::strings, .offset = plan_.string_count * sizeof(std::string)};
      plan_.string_count += output.shape.size();
      return {slot};
    }
    // What is fetched is computed where the caller gets it.
    if (fetch >= 0) return {{.region = first_result_ + fetch}};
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
    return {{.region = Slot::arena, .offset = static_cast<size_t>(block.offset)}, block};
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
  /// One for each output. Those of a step begin at `first_places_[id]`.
  std::vector<Place> places_;
  std::vector<size_t> first_places_;
  std::unordered_set<const uint64_t*> streams_;
  Storage weights_;
  Storage derived_;
};

}  // namespace

Plan lay_out(const detail::GraphState& graph, size_t feed_count, const std::vector<Step*>& steps, int threads,
             SessionStore& store) {
  return Layout(graph, feed_count, threads, store).lay_out(steps);
}

}  // namespace gradweave::plan
