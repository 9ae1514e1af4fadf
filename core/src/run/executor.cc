#include "run/executor.h"

#include <chrono>
#include <utility>

#include "core/fail.h"
#include "core/heap.h"
#include "core/workers.h"
#include "run/numerics.h"
#include "run/task_clock.h"
#include "tensor/memory.h"

namespace gradweave {
namespace {

using plan::Instruction;

/// Not worth giving back.
constexpr size_t small_arena_bytes = 1 << 20;

void invoke(const Instruction& instruction, const Buffers& buffers) {
  DerivedValue* derived = instruction.derived;
  if (!derived) return instruction.kernel.run(buffers);
  // The sources cannot change during this run, but other threads may be here for the same reason.
  const uint64_t wanted = derived->source_version();
  if (derived->version == wanted) return;
  const std::lock_guard lock(derived->refresh);
  if (derived->version == wanted) return;
  derived->preparation.run(buffers.inputs, derived->value);
  derived->version = wanted;
}

}  // namespace

void Executor::run(const plan::Plan& plan, std::span<const Feed> feeds, std::span<Tensor> results,
                   const RunOptions& options) {
  make_room(plan);
  if (options.profile) options.profile->add_memory(plan.memory);
  regions_ = {static_cast<std::byte*>(arena_.get()), reinterpret_cast<std::byte*>(strings_.data())};
  for (const Feed& feed : feeds)
    regions_.push_back(static_cast<std::byte*>(const_cast<void*>(feed.value.data())));
  for (Tensor& result : results) regions_.push_back(static_cast<std::byte*>(result.data()));

  for (const Instruction& instruction : plan.instructions) {
    try {
      if constexpr (checks_addresses) expose(instruction, true);
      if (options.profile || check_numerics_) {
        run_watched(instruction, options);
      } else {
        invoke(instruction, locate(instruction));
      }
      if constexpr (checks_addresses) expose(instruction, false);
    } catch (...) {
      graph_.rethrow_at(instruction.type, instruction.nodes);
    }
  }
}

void Executor::finish_request() {
  small_runs_ = std::exchange(needed_bytes_, 0) + small_arena_bytes < arena_bytes_ / 2 ? small_runs_ + 1 : 0;
  if (small_runs_ > runs_until_idle) free_arena();
  stage_values_.age(runs_until_idle);
}

void Executor::free_arena() {
  arena_.reset();
  if (arena_bytes_ > small_arena_bytes) return_free_memory();
  arena_bytes_ = 0;
  small_runs_ = 0;
}

void Executor::make_room(const plan::Plan& plan) {
  try {
    needed_bytes_ = std::max(needed_bytes_, plan.arena_bytes);
    if (!arena_ || plan.arena_bytes > arena_bytes_) {
      // Growing in small steps would leave holes in the heap, while pages that no run touches cost nothing.
      const size_t ample = arena_ ? 8 * std::min(plan.arena_bytes, small_arena_bytes / 8) : 0;
      const size_t bytes = std::max(plan.arena_bytes, ample);
      free_arena();
      arena_ = allocate_anew(bytes);
      arena_bytes_ = bytes;
      mark_usable(arena_.get(), arena_bytes_, false);
    }
    if (strings_.size() < plan.string_count) strings_.resize(plan.string_count);
  } catch (const std::exception&) {
    const auto output_size = [](const Instruction& instruction) {
      const bool has_output = !instruction.nodes.empty() && !instruction.operands.empty();
      return has_output ? instruction.operands.back().shape.size() : -1;
    };
    const auto largest = std::ranges::max_element(plan.instructions, {}, output_size);
    if (largest == plan.instructions.end() || output_size(*largest) < 0) throw;
    fail_at(graph_.nodes[largest->nodes[0]].origin,
            "{}: out of memory for its output {}; the run needs {} bytes", graph_.describe(largest->nodes[0]),
            largest->operands.back().shape, plan.arena_bytes + plan.string_count * sizeof(std::string));
  }
  if (addresses_.size() < plan.most_operands) addresses_.resize(plan.most_operands);
}

void Executor::expose(const Instruction& instruction, bool usable) {
  std::byte* arena = regions_[plan::Slot::arena];
  for (const plan::Operand& operand : instruction.operands) {
    if (operand.slot.region == plan::Slot::arena)
      mark_usable(arena + operand.slot.offset, operand.shape.size() * size_of(operand.dtype), usable);
  }
  mark_usable(arena + instruction.scratch_offset, instruction.kernel.scratch_bytes, usable);
  for (int worker = 0; worker < worker_count(); ++worker) {
    mark_usable(arena + instruction.worker_scratch_offset + worker * instruction.worker_stride,
                instruction.kernel.worker_scratch_bytes, usable);
  }
}

Buffers Executor::locate(const Instruction& instruction) {
  size_t count = 0;
  for (const plan::Operand& operand : instruction.operands) {
    const plan::Slot& slot = operand.slot;
    addresses_[count++] = slot.region == plan::Slot::none ? slot.fixed : regions_[slot.region] + slot.offset;
  }
  const std::span<void* const> addresses(addresses_.data(), count);
  std::byte* arena = regions_[plan::Slot::arena];
  return {addresses.first(instruction.input_count),
          addresses.subspan(instruction.input_count),
          arena + instruction.scratch_offset,
          arena + instruction.worker_scratch_offset,
          instruction.worker_stride,
          instruction.random_key,
          instruction.random_counter ? *instruction.random_counter : 0};
}

void Executor::run_watched(const Instruction& instruction, const RunOptions& options) {
  const Buffers buffers = locate(instruction);
  std::optional<TaskClock> clock;
  if (options.time_tasks) clock.emplace();
  const auto start = std::chrono::steady_clock::now();
  invoke(instruction, buffers);
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  if (instruction.nodes.empty()) return;

  if (check_numerics_) check_finite(graph_, instruction, buffers);
  if (!options.profile) return;
  ProfileEntry entry{
      .kernel = instruction.type, .calls = 1, .seconds = time.count(), .flops = instruction.kernel.flops};
  if (clock) {
    entry.tasks = std::max<int64_t>(clock->tasks, 1);
    entry.team_seconds = entry.seconds - clock->seconds_saved;
  }
  entry.line = graph_.nodes[instruction.nodes[0]].origin.line();
  for (const int node : instruction.nodes) entry.nodes.push_back(graph_.nodes[node].name);
  for (const plan::Operand& output : std::span(instruction.operands).subspan(instruction.input_count)) {
    entry.output_bytes += output.shape.size() * static_cast<int64_t>(size_of(output.dtype));
  }
  options.profile->add(std::move(entry));
}

}  // namespace gradweave
