#pragma once

#include <gradweave/core/op.h>

namespace gradweave::plan {

/// Computes a steady value: runs steps one after another in memory of its own. Values are numbered: the
/// sources, then each stage's outputs.
struct Preparation {
  struct Stage {
    void run(std::span<void* const> input_data, std::span<void* const> output_data) const;

    /// Not the op itself, since a way back may outlive the graph. Null if `kernel` is ready.
    decltype(OpDef::prepare) prepare;
    std::string type;
    Attrs attrs;
    Kernel kernel;
    std::vector<TensorInfo> inputs;
    std::vector<TensorInfo> outputs;
    std::vector<size_t> operands;
    /// As in `Step`.
    const OpDef* inverse;
    bool only_moves;
  };

  /// Whether the stages lead one by one from a constant on a shelf to the result, and each can be undone.
  bool can_replace_source() const;
  /// If `can_replace_source`, the shelf gives its elements up for `value`, which must not change again.
  void run(std::span<void* const> variables, Tensor& value) const;

  /// A constant, or no tensor for the next of the variables.
  std::vector<Tensor> sources;
  std::vector<Stage> stages;
  size_t result = 0;
};

}  // namespace gradweave::plan
