#pragma once

#include "plan/plan.h"
#include "tensor/block_cache.h"

namespace gradweave {

/// Runs plans, one at a time, in memory that it keeps from run to run.
class Executor {
 public:
  /// Memory that so many runs in a row have not needed goes back to the system.
  static constexpr int64_t runs_until_idle = 500;

  explicit Executor(const detail::GraphState& graph, bool check_numerics)
      : graph_(graph), check_numerics_(check_numerics) {}

  /// `results` must have the plan's dtypes and shapes.
  void run(const plan::Plan& plan, std::span<const Feed> feeds, std::span<Tensor> results,
           const RunOptions& options);
  /// Call it after each request, which may have taken any number of plans.
  void finish_request();

  size_t arena_bytes() const { return arena_bytes_; }
  BlockCache& stage_values() { return stage_values_; }

 private:
  void free_arena();
  void make_room(const plan::Plan& plan);
  /// Lets AddressSanitizer see a kernel stray from its own part of the arena.
  void expose(const plan::Instruction& instruction, bool usable);
  Buffers locate(const plan::Instruction& instruction);
  void run_watched(const plan::Instruction& instruction, const RunOptions& options);

  const detail::GraphState& graph_;
  bool check_numerics_;
  std::shared_ptr<void> arena_;
  size_t arena_bytes_ = 0;
  /// The most that a plan of this request has needed, and the requests since one needed half of the arena.
  size_t needed_bytes_ = 0;
  int64_t small_runs_ = 0;
  BlockCache stage_values_;
  std::vector<std::string> strings_;
  std::vector<std::byte*> regions_;
  std::vector<void*> addresses_;
};

}  // namespace gradweave
