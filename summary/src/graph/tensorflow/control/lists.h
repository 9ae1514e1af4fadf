// Tensor lists and TensorArrays exist only during the import. What is written to one is noted, and laid out
// as a tensor when something reads it. So the writes of a loop are that loop's rows.
#pragma once

#include "graph/tensorflow/lowerings/lowerings.h"

namespace gradweave::tf {

struct TensorList {
  /// int32 [count], and as many elements.
  struct Write {
    Output places;
    Output values;
  };

  /// The list whose elements are the rows of a tensor.
  static TensorList of_rows(const Output& x) { return {.size = dim(x, 0), .dtype = x.dtype(), .base = x}; }

  /// All elements along a first axis. Those that were never written are zeros.
  Output stacked() const;
  /// With its writes laid out.
  TensorList settled() const;

  /// An int32 scalar.
  Output size;
  DType dtype = DType::unknown;
  /// The elements' shape as far as it was declared, and as a vector if there is one that may know more.
  Shape element = Shape::unknown();
  Output element_sizes = {};
  /// The elements before the writes, or no tensor.
  Output base = {};
  std::vector<Write> writes = {};
  bool grows = false;
  /// For one that is only concatenated, so that its elements may differ in length: `base` is all that was
  /// written, end to end, `size` their number, and `element_sizes` the last one's shape.
  bool is_joined = false;
  /// If set, `stacked` notes here that it was called.
  std::shared_ptr<bool> was_read = {};
};

/// What an output of the file's nodes stands for.
struct Imported {
  /// Throws for a list, and for nothing.
  const Output& as_tensor() const;

  Output tensor = {};
  std::optional<TensorList> list = {};
};

using ImportedValues = std::vector<Imported>;

/// On a TensorArray that is to be joined.
inline constexpr std::string_view joined_attr = "_gradweave_joined";

bool is_list_op(std::string_view type);
ImportedValues lower_list_op(std::string_view type, const ImportedValues& inputs, const Attrs& attrs);

}  // namespace gradweave::tf
