// A variable's value from a checkpoint that has it under another name, in half precision, or as PyTorch lays
// it out.
#pragma once

#include "checkpoint/reader.h"

namespace gradweave {

struct Conversion {
  /// Has no terms if the checkpoint has nothing for the key.
  static Conversion find(const detail::CheckpointReader& reader, const std::string& key, bool from_pytorch);
  /// The same for a node, which has no terms either unless it is a real constant.
  static Conversion for_constant(const detail::CheckpointReader& reader, const Node& node,
                                 const std::string& key);

  /// The first term's key, with the dtype and the shape that `read` gives for a variable of `dtype`.
  CheckpointEntry result(DType dtype) const;
  Tensor read(const detail::CheckpointReader& reader, DType dtype) const;

  /// They are added up.
  std::vector<const CheckpointEntry*> terms;
  /// For a transpose; else empty.
  std::vector<int64_t> order = {};
};

}  // namespace gradweave
