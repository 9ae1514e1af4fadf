#pragma once

#include <gradweave/core.h>

namespace gradweave::command {

/// What the model's outputs need of one scope, with 1 for each size that its inputs leave open.
struct ScopeRow {
  std::string name;
  /// The elements of the variables and real constants, but for scalars, that are first read here.
  int64_t parameters = 0;
  /// Of products and convolutions. A loop counts once if its number of steps depends on data.
  double flops = 0;
  /// The shape of its last result, as the graph has it.
  Shape output = Shape::unknown();
};

/// `scope` itself, which is the whole model if it is empty, and then those in it that have parameters or
/// arithmetic, in the model's order and to the depth that fits a screen.
std::vector<ScopeRow> scope_rows(const Graph& graph, std::string scope);

}  // namespace gradweave::command
