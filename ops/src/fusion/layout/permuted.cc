#include "fusion/layout/permuted.h"

#include "compute/strided_view.h"
#include "fusion/rules.h"

namespace gradweave {
namespace {

template <class T>
std::vector<T> picked(const std::vector<T>& entries, const Dims& order) {
  std::vector<T> result;
  for (const int64_t place : order)
    result.push_back(entries[resolve_axis(place, static_cast<int>(order.size()))]);
  return result;
}

/// Each axis of a value that a Transpose computes, as one or more axes of its source. Nothing if the value's
/// shape cuts across them.
std::optional<std::vector<std::vector<StridedView::Axis>>> source_axes(const plan::Value& value) {
  if (!is_op(*value.step, "Transpose") || value.shape.size() == 0) return std::nullopt;
  std::vector<StridedView::Axis> runs;
  for (const StridedView::Axis& axis : picked(StridedView::axes_of(value.step->inputs[0].shape),
                                              value.step->inputs[1].constant().to_vector<int64_t>())) {
    if (axis.size == 1) continue;
    if (runs.empty() || runs.back().stride != axis.size * axis.stride) runs.push_back({1, 0});
    runs.back() = {runs.back().size * axis.size, axis.stride};
  }
  std::vector<std::vector<StridedView::Axis>> axes(value.shape.rank());
  for (int axis = value.shape.rank() - 1; axis >= 0; --axis) {
    for (int64_t rest = value.shape[axis]; rest > 1;) {
      StridedView::Axis& run = runs.back();
      const int64_t size = std::min(rest, run.size);
      if (run.size % size != 0 || rest % size != 0) return std::nullopt;
      axes[axis].insert(axes[axis].begin(), {size, run.stride});
      rest /= size;
      run = {run.size / size, run.stride * size};
      if (run.size == 1) runs.pop_back();
    }
  }
  return axes;
}

}  // namespace

std::optional<Permuted> Permuted::of(const plan::Value& value) {
  const auto axes = source_axes(value);
  if (!axes) return std::nullopt;
  Dims strides;
  for (const std::vector<StridedView::Axis>& parts : *axes) {
    if (parts.size() > 1) return std::nullopt;
    // Axes of size 1 go first, which leaves a real one last for the kernels.
    strides.push_back(parts.empty() ? std::numeric_limits<int64_t>::max() : parts[0].stride);
  }
  Dims order = first_axes(value.shape.rank());
  std::ranges::stable_sort(order, std::greater(), [&](int64_t axis) { return strides[axis]; });
  return Permuted{value.step->inputs[0].as(Shape(picked(value.shape.dims(), order))), order};
}

Dims inverse_of(const Dims& order) {
  Dims inverse(order.size());
  for (int64_t place = 0; const int64_t axis : order) inverse[axis] = place++;
  return inverse;
}

bool keeps_elements_in_place(const Shape& shape, const Dims& order) {
  Dims moved = order;
  std::erase_if(moved, [&](int64_t axis) { return shape[axis] == 1; });
  return std::ranges::is_sorted(moved);
}

plan::Value transposed(plan::Rewriter& rewriter, const plan::Value& value, const Dims& order, Attrs attrs) {
  const Shape shape(picked(value.shape.dims(), order));
  if (keeps_elements_in_place(value.shape, order)) return value.as(shape);
  const std::optional<Permuted> earlier = Permuted::of(value);
  if (const auto axes = earlier ? std::nullopt : source_axes(value)) {
    // An axis joins several, as after a channel shuffle. With those apart, the two transposes are one.
    Dims dims, finer;
    std::vector<Dims> members;
    for (const std::vector<StridedView::Axis>& parts : *axes) {
      members.emplace_back();
      for (const StridedView::Axis& part : parts) {
        members.back().push_back(std::ssize(dims));
        dims.push_back(part.size);
      }
    }
    for (const Dims& group : picked(members, order)) finer.insert(finer.end(), group.begin(), group.end());
    return transposed(rewriter, value.as(Shape(dims)), finer, std::move(attrs)).as(shape);
  }
  const plan::Value& source = earlier ? earlier->source : value;
  const Dims both = earlier ? picked(inverse_of(earlier->order), order) : order;
  if (keeps_elements_in_place(source.shape, both)) return source.as(shape);
  return add_op(rewriter, "Transpose", {source, add_integers(rewriter, both)}, std::move(attrs));
}

/// Two transposes are one or none.
void join_transposes(plan::Rewriter& rewriter) {
  plan::Step& step = *rewriter.step;
  const Dims order = order_of(step);
  if (keeps_elements_in_place(step.inputs[0].shape, order) || source_axes(step.inputs[0]))
    plan::Rewriter::replace(step.output(), transposed(rewriter, step.inputs[0], order, *step.attrs));
}

}  // namespace gradweave
