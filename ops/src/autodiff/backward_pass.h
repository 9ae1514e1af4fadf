#pragma once

#include <gradweave/core/node.h>

namespace gradweave {

/// The gradients of `xs`, from those of `ys`, in the open scope. Nothing flows through one of `xs` to
/// another. No tensor stands for zero, in `seeds` and in the result.
std::vector<Output> backpropagate(const std::vector<Output>& ys, const std::vector<Output>& seeds,
                                  const std::vector<Output>& xs);

}  // namespace gradweave
