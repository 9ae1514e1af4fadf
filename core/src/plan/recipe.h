#pragma once

#include <gradweave/core/op.h>

namespace gradweave::plan {

/// How a steady value follows from constants and variables. Plans whose recipes are equal share the value.
struct Recipe {
  bool operator==(const Recipe& other) const;
  uint64_t hash() const;

  /// The steps, their shapes and who reads whom.
  std::vector<int64_t> structure;
  std::string derivations;
  std::vector<Attrs> attrs;
  /// The graph's are told apart by their addresses, and those of which each plan has its own copy by their
  /// elements.
  std::vector<Tensor> shared_constants;
  std::vector<Tensor> copied_constants;
  /// Their nodes.
  std::vector<int> variables;
};

}  // namespace gradweave::plan
