// A finished plan: kernels in order, and where each finds its data. Plans never change.
#pragma once

#include "core/program.h"
#include "run/session_store.h"

namespace gradweave::plan {

/// What one run asks for.
struct Request {
  std::span<const Feed> feeds;
  std::span<const detail::Edge> fed;
  std::span<const detail::Edge> fetches;
  std::span<const int> targets;
};

/// Whether plans are made for each value of such a feed if it decides a shape. Others cut the run into
/// stages.
inline bool may_be_shape(const Tensor& fed) {
  return (fed.dtype() == DType::int32 || fed.dtype() == DType::int64) &&
         fed.size() <= detail::largest_tracked_value;
}

/// An address: `fixed`, or `offset` bytes into one of the run's regions.
struct Slot {
  enum Region : int { none = -1, arena, strings, first_feed };  // the results follow the feeds

  int region = none;
  union {
    size_t offset = 0;
    void* fixed;
  };
};

struct Operand {
  Slot slot;
  DType dtype;
  /// For errors, profiles and checks.
  Shape shape;
};

struct Instruction {
  Kernel kernel;
  /// Inputs, then outputs.
  std::vector<Operand> operands;
  size_t input_count = 0;
  size_t scratch_offset = 0;
  size_t worker_scratch_offset = 0;
  size_t worker_stride = 0;
  uint64_t random_key = 0;
  const uint64_t* random_counter = nullptr;
  /// If set, the output is this value, which is computed only when it is stale. There is no kernel then.
  DerivedValue* derived = nullptr;

  // For errors, profiles and checks.
  std::string type;
  NodeIds nodes;
};

/// Loops, branches and shapes that depend on data cut a run into stages. Each is an ordinary plan, whose
/// results are fed to the next. Values are numbered: the request's feeds, the fetches, and then the calls'
/// outputs.
struct Stage {
  /// A node that runs after the stage's plan, outside of any.
  struct Call {
    int node;
    /// The value of each outer input, or -1 for a capture that the body's plan can compute by itself.
    std::vector<int> inputs;
    std::vector<int> outputs;
  };

  std::vector<detail::Edge> fetches;
  std::vector<int> targets;
  std::vector<Call> calls;
  /// The next stage's feeds, and their values.
  std::vector<detail::Edge> next_fed;
  std::vector<int> next_values;
  /// Whether this stage or any later one writes or draws random numbers.
  bool has_state = false;
};

struct Outline;

struct Plan {
  std::vector<Instruction> instructions;
  size_t arena_bytes = 0;
  /// Roughly what the plan itself takes, with the constants that it has folded.
  size_t own_bytes = 0;
  ProfileMemory memory;
  size_t string_count = 0;
  size_t most_operands = 0;
  std::vector<TensorInfo> results;
  std::vector<Tensor> constants;
  std::vector<std::shared_ptr<DerivedValue>> kept;

  /// The variables that must have a value as the run begins.
  std::vector<StoredVariable*> reads;
  std::vector<StoredVariable*> writes;
  std::vector<uint64_t*> random_counters;
  bool has_state = false;

  /// The feeds that decide shapes, by place, with the values that this plan was made for.
  std::vector<std::pair<size_t, Tensor>> fixed_feeds;
  /// Set if the plan gives the stage's fetches, and not yet the request's.
  const Stage* stage = nullptr;
  std::shared_ptr<const Outline> outline;
};

/// It is quicker with the `outline` of a plan for the same request at other shapes.
std::shared_ptr<const Plan> make_plan(const detail::GraphState& graph, const Request& request,
                                      const SessionOptions& options, SessionStore& store,
                                      std::shared_ptr<const Outline> outline = nullptr);

}  // namespace gradweave::plan
