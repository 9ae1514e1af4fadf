#pragma once

#include <gradweave/core/op.h>

namespace gradweave::plan {

/// How a steady value follows from constants and variables. Plans whose recipes are equal share the value.
struct Recipe {
  bool operator==(const Recipe& other) const;
  uint64_t hash() const;

  /// The steps, their shapes and who reads whom, as text.
  std::string structure;
  std::vector<Attrs> attrs;
  /// Large ones are told apart by their addresses, which holding them keeps from being reused.
  std::vector<Tensor> constants;
  /// Their nodes.
  std::vector<int> variables;
  /// If the value is just one large constant in another order: that one, and how to get it back.
  Tensor rearranged;
  std::function<Tensor(const Tensor& value)> undo;
};

}  // namespace gradweave::plan
