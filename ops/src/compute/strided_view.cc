#include "compute/strided_view.h"

#include <gradweave/core/parallel.h>

#include <array>
#include <cstring>
#include <utility>

#include "core/arithmetic.h"
#include "core/fail.h"

namespace gradweave {
namespace {

template <class Word>
void copy_run(const Word* from, int64_t from_stride, Word* to, int64_t to_stride, int64_t count) {
  if (from_stride == 1 && to_stride == 1) {
    std::memcpy(to, from, count * sizeof(Word));
  } else if (from_stride == 0 && to_stride == 1) {
    const Word repeated = *from;
#pragma omp simd
    for (int64_t index = 0; index < count; ++index) to[index] = repeated;
  } else {
    for (int64_t index = 0; index < count; ++index) to[index * to_stride] = from[index * from_stride];
  }
}

}  // namespace

int64_t element_size(DType dtype) {
  if (dtype == DType::string || size_of(dtype) == 0) fail("cannot compute with the type {}", dtype);
  return static_cast<int64_t>(size_of(dtype));
}

StridedView::StridedView(DType dtype, int64_t count)
    : axes_{{count, 1}}, size_(count), element_size_(element_size(dtype)) {}

StridedView::StridedView(DType dtype, const std::vector<Axis>& axes, int64_t offset)
    : StridedView(dtype, std::ranges::count(axes, 0, &Axis::size) > 0 ? 0 : 1) {
  offset_ = offset;
  for (const Axis& axis : axes) add_axis(axis);
}

void StridedView::add_axis(Axis axis) {
  if (axis.size == 1 || size_ == 0) return;
  size_ = checked_product(size_, axis.size);
  if (axes_.back().size == 1 || axes_.back().stride == axis.size * axis.stride) {
    axes_.back() = {axes_.back().size * axis.size, axis.stride};
  } else {
    axes_.push_back(axis);
  }
}

StridedView StridedView::whole(DType dtype, int64_t count) { return {dtype, count}; }

std::vector<StridedView::Axis> StridedView::axes_of(const Shape& shape) {
  std::vector<Axis> axes(shape.rank());
  int64_t stride = shape.size() == 0 ? 0 : 1;
  for (int axis = shape.rank() - 1; axis >= 0; --axis) {
    axes[axis] = {shape[axis], stride};
    stride *= shape[axis];
  }
  return axes;
}

StridedView StridedView::broadcast(DType dtype, const Shape& from, const Shape& to) {
  if (from.size() == to.size() || to.size() == 0) return whole(dtype, to.size());
  StridedView view = whole(dtype, 1);
  int64_t stride = from.size();
  for (int back = to.rank(); back > 0; --back) {
    const int64_t size = back <= from.rank() ? from[-back] : 1;
    if (size > 1) stride /= size;
    view.add_axis(size == 1 ? Axis{to[-back], 0} : Axis{size, stride});
  }
  return view;
}

int64_t StridedView::period() const { return axes_[0].stride == 0 ? size_ / axes_[0].size : size_; }

template <bool gathers, class Word>
void StridedView::copy_words(const Word* from, Word* to, int64_t begin, int64_t end) const {
  // Every axis has at least two elements, and their product fits in 63 bits.
  std::array<int64_t, 64> index;
  const int last = static_cast<int>(axes_.size()) - 1;
  int64_t offset = offset_;
  for (int64_t axis = last, rest = begin; axis >= 0; --axis) {
    index[axis] = rest % axes_[axis].size;
    rest /= axes_[axis].size;
    offset += index[axis] * axes_[axis].stride;
  }
  const Axis inner = axes_[last];
  const auto copy_strided = [&](int64_t place, int64_t stride, int64_t packed, int64_t packed_stride,
                                int64_t count) {
    if constexpr (gathers) {
      copy_run(from + place, stride, to + packed, packed_stride, count);
    } else {
      copy_run(from + packed, packed_stride, to + place, stride, count);
    }
  };
  // A transpose goes a band of rows at a time, along the axis that is contiguous in the tensor.
  const int64_t band = last > 0 && axes_[last - 1].stride == 1 && inner.stride > 1
                           ? std::max<int64_t>(1024 / inner.size, 8)
                           : 0;
  for (int64_t done = 0; done < end - begin;) {
    const int64_t left = end - begin - done;
    const int64_t rows = band == 0 || index[last] > 0
                             ? 0
                             : std::min({band, axes_[last - 1].size - index[last - 1], left / inner.size});
    if (rows > 1) {
      for (int64_t column = 0; column < inner.size; ++column)
        copy_strided(offset + column * inner.stride, 1, done + column, inner.size, rows);
      done += rows * inner.size;
      offset += rows - 1;
      index[last - 1] += rows - 1;
    } else {
      const int64_t count = std::min(inner.size - index[last], left);
      copy_strided(offset, inner.stride, done, 1, count);
      done += count;
    }
    offset -= std::exchange(index[last], 0) * inner.stride;
    for (int axis = last - 1; axis >= 0; --axis) {
      offset += axes_[axis].stride;
      if (++index[axis] < axes_[axis].size) break;
      offset -= std::exchange(index[axis], 0) * axes_[axis].stride;
    }
  }
}

template <bool gathers>
void StridedView::copy(const void* from, void* to, int64_t begin, int64_t end) const {
  const auto copy_as = [&]<class Word>(Word) {
    copy_words<gathers>(static_cast<const Word*>(from), static_cast<Word*>(to), begin, end);
  };
  switch (element_size_) {
    case 1: return copy_as(uint8_t());
    case 2: return copy_as(uint16_t());
    case 4: return copy_as(uint32_t());
    default: return copy_as(uint64_t());
  }
}

void StridedView::gather(const void* tensor, void* packed, int64_t begin, int64_t end) const {
  copy<true>(tensor, packed, begin, end);
}

void StridedView::scatter(const void* packed, void* tensor, int64_t begin, int64_t end) const {
  copy<false>(packed, tensor, begin, end);
}

void StridedView::gather(const void* tensor, void* packed) const {
  parallel_ranges(size_, elements_per_task, [&](int64_t begin, int64_t end, int) {
    copy<true>(tensor, static_cast<std::byte*>(packed) + begin * element_size_, begin, end);
  });
}

void StridedView::scatter(const void* packed, void* tensor) const {
  parallel_ranges(size_, elements_per_task, [&](int64_t begin, int64_t end, int) {
    copy<false>(static_cast<const std::byte*>(packed) + begin * element_size_, tensor, begin, end);
  });
}

Kernel gathering_kernel(StridedView view) {
  return {[view = std::move(view)](const Buffers& data) { view.gather(data.inputs[0], data.outputs[0]); }};
}

Kernel scattering_kernel(StridedView view, const TensorInfo& output, size_t source) {
  const int64_t bytes = checked_product(output.shape.size(), element_size(output.dtype));
  return {[view = std::move(view), bytes, source](const Buffers& data) {
    zero_bytes(data.outputs[0], bytes);
    view.scatter(data.inputs[source], data.outputs[0]);
  }};
}

void zero_bytes(void* data, int64_t count) {
  parallel_ranges(count, 8 * elements_per_task, [&](int64_t begin, int64_t end, int) {
    std::memset(static_cast<std::byte*>(data) + begin, 0, end - begin);
  });
}

}  // namespace gradweave
