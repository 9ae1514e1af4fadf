// Element-wise ops. One op on its own is a chain of length one, so there is one loop for all of them.
#pragma once

#include <array>

#include "compute/strided_view.h"
#include "kernels/table.h"
#include "support/shape_rules.h"

namespace gradweave {

/// The loop of one element-wise op.
struct Map {
  /// `dtype` is that of the last input. Throws if the op has no loop for it.
  static Map of(std::string_view type, const Attrs& attrs, DType dtype, DType result);

  kernels::MapFunction function;
  double parameter = 0;

  bool operator==(const Map&) const = default;
};

/// Maps that feed one another, run block by block so that what lies between them stays in the cache.
///
/// The elements form rows of one width, and a block has whole rows. An operand has a value for each element,
/// or one for each row. Operands are numbered in the order in which they are added, inputs and results alike.
class MapChain {
 public:
  explicit MapChain(int64_t element_count, int64_t width = 1);

  /// The kernel's next input. The view has as many elements as the chain has, or as it has rows.
  int add_input(DType dtype, StridedView view);
  /// A link that is there already is not added again.
  int add_map(const Map& map, std::span<const int> operands, DType result);
  /// `op` is Sum, Max or the like.
  int add_row_reduction(const char* op, int operand);
  /// Gives every element the value of its row.
  int add_spread(int operand);

  /// Writes the operand to a view of one of the kernel's outputs.
  void add_output(int operand, int output, StridedView view);
  /// The same for the sums over all rows. Their bits depend on the shapes alone.
  void add_column_sums(int operand, int output);

  /// Pairs of an output and an input that may share their memory.
  std::vector<std::pair<int, int>> in_place() const;
  Kernel kernel() &&;

  /// For a chain inside another kernel: once all is added, this returns the bytes of scratch that it needs.
  size_t finish();
  /// Computes elements `begin` up to `end`, which are whole rows. The outputs begin with element `origin`.
  void run(std::span<void* const> inputs, std::span<void* const> outputs, int64_t origin, int64_t begin,
           int64_t end, std::byte* scratch) const;

 private:
  struct Operand {
    DType dtype;
    uint8_t element_size;
    bool is_per_row;
    /// The place among the links of the last one that reads it. Past them if it is copied to an output.
    int last_reader = -1;
    /// Its block in the scratch, unless it is read or written where it lies.
    int64_t buffer = 0;
  };
  /// An operand's connection to an input or an output of the kernel.
  struct Port {
    int operand;
    int slot;
    StridedView view;
    /// Whether the links work on the tensor's own memory.
    bool is_direct;
    /// Whether all blocks are alike.
    bool repeats = false;
  };
  struct Link {
    enum Kind { map, by_rows, column_sum } kind;
    Map loop;
    /// A reduction or a spread.
    kernels::RowFunction rows;
    std::array<int, 3> operands;
    int result;
  };
  struct ColumnSums {
    /// The sum of a task's blocks.
    int operand;
    int output;
    kernels::Reduction reduce;
  };

  int add_operand(DType dtype, bool is_per_row);
  int add_link(Link link, DType dtype, bool is_per_row);
  int producer_of(int operand) const;
  int64_t assign_buffers();

  int64_t count_;
  int64_t width_;
  int64_t block_ = 0;
  std::vector<Operand> operands_;
  std::vector<Port> inputs_;
  std::vector<Link> links_;
  std::vector<Port> outputs_;
  std::vector<ColumnSums> column_sums_;
  /// The operands that lie in large tensors, and how many bytes of their next block are fetched before each
  /// link.
  std::vector<int> streams_;
  int64_t look_ahead_ = 0;
};

/// The kernel of one element-wise op.
Kernel prepare_map(const OpContext& context);

}  // namespace gradweave
