// Branches and loops. Each function that you pass is called once, to build a body. A body may use any tensor
// and variable from outside, but may not write a variable. Its nodes are in the graph once, however often it
// runs. Random numbers in a loop differ from step to step.
#pragma once

#include <gradweave/core/sources.h>

#include <optional>

namespace gradweave {

using BranchBody = std::function<std::vector<Output>()>;

/// The results of one body or of the other, which does not run. `condition` is one bool.
std::vector<Output> cond(const Output& condition, const BranchBody& if_true, const BranchBody& if_false,
                         std::string_view name = {});

struct LoopOptions {
  /// Lets a state's dimensions change from step to step. Such a loop has no gradient.
  bool varying_shapes = false;
};

using LoopCondition = std::function<Output(const std::vector<Output>& state)>;
using LoopBody = std::function<std::vector<Output>(const std::vector<Output>& state)>;

/// The state once `condition` no longer holds for it.
std::vector<Output> while_loop(const LoopCondition& condition, const LoopBody& body,
                               const std::vector<Output>& initial, LoopOptions options = {},
                               std::string_view name = {});

struct ScanStep {
  std::vector<Output> state = {};
  /// One row of each stacked result.
  std::vector<Output> rows = {};
  /// A bool. If it is false, this step is the last.
  Output keep_going = {};
};

struct ScanResult {
  std::vector<Output> state;
  std::vector<Output> stacked;
};

struct ScanOptions {
  /// An integer scalar. By default, the length of the sequences.
  Output steps = {};
  /// A bool. If it is false, there is no step.
  Output start = {};
  /// Goes from the last row to the first. Each stacked row is at the place of those that it was made from.
  bool reverse = false;
  bool varying_shapes = false;
};

using ScanBody = std::function<ScanStep(const std::vector<Output>& state, const std::vector<Output>& rows)>;

/// Carries a state along the first axis of `sequences`, of which each step sees one row each.
ScanResult scan(const ScanBody& body, const std::vector<Output>& initial,
                const std::vector<Output>& sequences, const ScanOptions& options = {},
                std::string_view name = {});

}  // namespace gradweave
