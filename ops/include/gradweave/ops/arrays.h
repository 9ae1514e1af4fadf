// Ops that make, reshape, cut, join and index tensors.
#pragma once

#include <gradweave/ops/integers.h>

#include <limits>

namespace gradweave {

/// The shape as an int32 vector; one dimension, or the number of elements, as an int32 scalar.
Output shape_of(const Output& x, std::string_view name = {});
Output dim(const Output& x, int axis, std::string_view name = {});
Output element_count(const Output& x, std::string_view name = {});

/// A plain number for `value` takes `dtype`.
Output fill(const Graph& graph, const Integers& shape, const Operand& value, DType dtype = DType::float32,
            std::string_view name = {});
Output zeros_like(const Output& x, std::string_view name = {});
Output ones_like(const Output& x, std::string_view name = {});
/// From `start` up to but without `limit`. If all three are plain numbers, they take `dtype`.
Output range(const Graph& graph, const Operand& start, const Operand& limit, const Operand& step = 1,
             DType dtype = DType::int32, std::string_view name = {});
/// Adds a last axis of size `depth`. An index outside it gives a row of zeros.
Output one_hot(const Output& indices, const Operand& depth, DType dtype = DType::float32,
               std::string_view name = {});

/// One dimension may be -1, and is then worked out.
Output reshape(const Output& x, const Integers& shape, std::string_view name = {});
Output expand_dims(const Output& x, int axis, std::string_view name = {});
/// Drops axes of size 1: those that are named, or all.
Output squeeze(const Output& x, const Axes& axes = {}, std::string_view name = {});
/// Axis i of the result is axis `order[i]` of `x`.
Output transpose(const Output& x, const Integers& order, std::string_view name = {});
Output broadcast_to(const Output& x, const Integers& shape, std::string_view name = {});
Output tile(const Output& x, const Integers& multiples, std::string_view name = {});
Output reverse(const Output& x, const Axes& axes, std::string_view name = {});

/// A size of -1 runs to the end.
Output slice(const Output& x, const Integers& begin, const Integers& size, std::string_view name = {});

/// One axis of a `strided_slice`, with Python's meaning. `{}` keeps the whole axis.
struct SliceAxis {
  std::optional<int64_t> begin = {};
  std::optional<int64_t> end = {};
  int64_t stride = 1;
  /// Takes this one element and drops the axis.
  std::optional<int64_t> at = {};
};

/// `strided_slice(x, {{}, {.at = -1}, {.stride = 2}})` is Python's `x[:, -1, ::2]`. Further axes stay whole.
Output strided_slice(const Output& x, const std::vector<SliceAxis>& axes, std::string_view name = {});

struct PadAxis {
  int64_t before = 0;
  int64_t after = 0;
};

/// Surrounds `x` with zeros: `pad(x, {{0, 0}, {1, 2}})`.
Output pad(const Output& x, const std::vector<PadAxis>& axes, std::string_view name = {});

Output concat(const std::vector<Output>& parts, int axis, std::string_view name = {});
/// Into `count` equal parts.
std::vector<Output> split(const Output& x, int count, int axis, std::string_view name = {});
/// Into parts of these sizes, of which one may be -1 for the rest.
std::vector<Output> split_sizes(const Output& x, const std::vector<int64_t>& sizes, int axis,
                                std::string_view name = {});
/// Joins along a new axis.
Output stack(const std::vector<Output>& parts, int axis = 0, std::string_view name = {});
/// Takes an axis of known size apart.
std::vector<Output> unstack(const Output& x, int axis = 0, std::string_view name = {});

/// The slices of `x` at `indices` along `axis`. An index out of range is an error.
Output gather(const Output& x, const Output& indices, int axis = 0, std::string_view name = {});
/// Row s of the result is the sum of the rows of `x` whose segment is s. Negative segments are dropped.
Output segment_sum(const Output& x, const Output& segments, const Operand& segment_count,
                   std::string_view name = {});

/// The coordinates of the elements that are true or not zero, as int64 [count, rank].
Output where(const Output& condition, std::string_view name = {});
/// The slices of `x` at which `mask`, of the shape of its leading axes, is true.
Output boolean_mask(const Output& x, const Output& mask, std::string_view name = {});

struct Unique {
  /// In order of first appearance.
  Output values;
  /// int32: the place of each element among `values`.
  Output indices;
};

Unique unique(const Output& x, std::string_view name = {});

struct SuppressionOptions {
  /// A box is dropped if its intersection with a better one, over their union, is more than this.
  double iou_threshold = 0.5;
  /// Only boxes with a higher score count.
  double score_threshold = -std::numeric_limits<double>::infinity();
};

/// The int32 places of at most `max_count` of `boxes` [count, 4], the best first. A box is two opposite
/// corners.
Output non_max_suppression(const Output& boxes, const Output& scores, const Operand& max_count,
                           SuppressionOptions options = {}, std::string_view name = {});

}  // namespace gradweave
