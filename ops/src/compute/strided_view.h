#pragma once

#include <gradweave/core/op.h>

#include "core/small_vector.h"

namespace gradweave {

/// The bytes of one element, for ops that move elements as bytes. Throws for strings.
int64_t element_size(DType dtype);

/// Work on fewer elements than this is quicker on one thread.
inline constexpr int64_t elements_per_task = 32'768;

/// Elements of a row-major tensor, in some order: the one loop behind broadcasting, transposing and slicing.
class StridedView {
 public:
  struct Axis {
    int64_t size;
    int64_t stride;

    bool operator==(const Axis&) const = default;
  };

  /// Strides and offset count elements.
  StridedView(DType dtype, const std::vector<Axis>& axes, int64_t offset = 0);
  static StridedView broadcast(DType dtype, const Shape& from, const Shape& to);
  static StridedView whole(DType dtype, int64_t count);
  /// The view of a whole tensor in its own order, for the caller to change.
  static std::vector<Axis> axes_of(const Shape& shape);

  int64_t size() const { return size_; }
  /// The view repeats after this many elements.
  int64_t period() const;
  bool is_contiguous() const { return axes_.size() == 1 && axes_[0].stride == 1; }
  int64_t offset() const { return offset_; }
  bool operator==(const StridedView&) const = default;

  /// Copy the viewed elements `begin` up to `end` to the start of `packed`, and back.
  void gather(const void* tensor, void* packed, int64_t begin, int64_t end) const;
  void scatter(const void* packed, void* tensor, int64_t begin, int64_t end) const;
  /// These two copy all elements, with the session's threads.
  void gather(const void* tensor, void* packed) const;
  void scatter(const void* packed, void* tensor) const;

 private:
  StridedView(DType dtype, int64_t count);
  /// After all others. Does nothing to an empty view.
  void add_axis(Axis axis);

  template <bool gathers>
  void copy(const void* from, void* to, int64_t begin, int64_t end) const;
  template <bool gathers, class Word>
  void copy_words(const Word* from, Word* to, int64_t begin, int64_t end) const;

  /// At least one, and neighbours that could be one axis are joined.
  SmallVector<Axis, 2> axes_;
  int64_t offset_ = 0;
  int64_t size_ = 1;
  int64_t element_size_;
};

/// Output 0 is the view of input 0.
Kernel gathering_kernel(StridedView view);
/// Output 0, which is `output`, has input `source` in the view and zeros elsewhere.
Kernel scattering_kernel(StridedView view, const TensorInfo& output, size_t source);

/// With the session's threads.
void zero_bytes(void* data, int64_t count);

}  // namespace gradweave
