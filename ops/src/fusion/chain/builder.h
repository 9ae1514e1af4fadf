#pragma once

#include "compute/chain.h"
#include "fusion/chain/members.h"

namespace gradweave {

/// Turns steps into the links of a MapChain, and finds the inputs that its kernel needs.
class ChainBuilder {
 public:
  explicit ChainBuilder(ChainShape shape) : chain(shape.count, shape.width), shape_(shape) {
    inputs.reserve(8);
    views_.reserve(8);
  }

  /// For a map, a row map or a row reduction. Those that it reads come first.
  void add(const plan::Step& step);
  /// The operand that holds the value, broadcast to `to`.
  int operand(const plan::Value& value, const Shape& to);

  MapChain chain;
  std::vector<plan::Value> inputs;

 private:
  int input(const plan::Value& value, const StridedView& view);

  ChainShape shape_;
  struct Result {
    const plan::Step* step;
    int operand;
  };
  SmallVector<Result, 16> results_;
  /// For each input.
  std::vector<std::pair<StridedView, int>> views_;
};

}  // namespace gradweave
