#pragma once

#include "plan/plan.h"

namespace gradweave {

/// Runs plans, one at a time, in memory that it keeps from run to run.
class Executor {
 public:
  /// Memory that so many runs in a row have not needed goes back to the system.
  static constexpr int64_t runs_until_idle = 500;

  explicit Executor(const detail::GraphState& graph, bool check_numerics)
      : graph_(graph), check_numerics_(check_numerics) {}

  /// `results` must have the plan's dtypes and shapes. `profile` may be null.
  void run(const plan::Plan& plan, std::span<const Feed> feeds, std::span<Tensor> results, Profile* profile);

 private:
  void make_room(const plan::Plan& plan);
  /// Lets AddressSanitizer see a kernel stray from its own part of the arena.
  void expose(const plan::Instruction& instruction, bool usable);
  Buffers locate(const plan::Instruction& instruction);
  void run_watched(const plan::Instruction& instruction, Profile* profile);

  const detail::GraphState& graph_;
  bool check_numerics_;
  std::shared_ptr<void> arena_;
  size_t arena_bytes_ = 0;
  /// The runs since one needed half of the arena.
  int64_t small_runs_ = 0;
  std::vector<std::string> strings_;
  std::vector<std::byte*> regions_;
  std::vector<void*> addresses_;
};

}  // namespace gradweave
