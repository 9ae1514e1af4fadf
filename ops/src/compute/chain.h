// Element-wise ops. One op on its own is a chain of length one, so there is one loop for all of them.
#pragma once

#include "compute/strided_view.h"
#include "kernels/table.h"
#include "support/shape_rules.h"

namespace gradweave {

/// The loop of one element-wise op.
struct Map {
  /// Throws if the op has none for its inputs' type.
  static Map of(const OpContext& context);

  kernels::MapFunction function;
  double parameter = 0;
};

/// Maps that feed one another, run block by block so that what lies between them stays in the cache.
/// Operands are numbered in the order in which they are added, inputs and results alike.
class MapChain {
 public:
  static constexpr int most_operands = 64;

  explicit MapChain(int64_t element_count) : count_(element_count) {}

  /// The kernel's next input, broadcast from one shape to another that has the chain's number of elements.
  int add_input(DType dtype, const Shape& from, const Shape& to);
  /// The last one that is added gives output 0.
  int add_map(const Map& map, const std::vector<int>& operands, DType result);
  Kernel kernel() &&;

 private:
  struct Input {
    int operand;
    StridedView view;
  };
  struct Link {
    Map map;
    std::vector<int> operands;
    int result;
  };

  int64_t assign_buffers();
  void run(const Buffers& data, int64_t begin, int64_t end, std::byte* scratch) const;

  int64_t count_;
  int64_t block_ = 0;
  std::vector<Input> inputs_;
  std::vector<Link> links_;
  /// For each operand.
  std::vector<int64_t> element_sizes_;
  std::vector<int64_t> buffer_offsets_;
};

/// The kernel of one element-wise op.
Kernel prepare_map(const OpContext& context);

}  // namespace gradweave
