// Ops whose data decides their shape. They have only shape rules, which run between a run's stages.
#include <cmath>
#include <numeric>
#include <unordered_map>

#include "families/families.h"
#include "support/shape_rules.h"

namespace gradweave {
namespace {

TensorInfo holding(const Tensor& value) { return {value.dtype(), value.shape(), value}; }

bool has_all_values(const OpContext& context) {
  return std::ranges::all_of(context.inputs, [](const TensorInfo& input) { return bool(input.value); });
}

Infos infer_where(const OpContext& context) {
  const Shape& shape = context.shape(0);
  if (!has_all_values(context)) return {{DType::int64, {any, shape.rank()}}};
  const Tensor flags = context.inputs[0].value.cast(DType::boolean);
  Tensor places =
      Tensor::uninitialized(DType::int64, {std::ranges::count(flags.values<bool>(), true), shape.rank()});
  int64_t* next = places.values<int64_t>().data();
  for (int64_t place = 0; const bool flag : flags.values<bool>()) {
    for (int64_t axis = shape.rank() - 1, rest = place; flag && axis >= 0; rest /= shape[axis--])
      next[axis] = rest % shape[axis];
    if (flag) next += shape.rank();
    ++place;
  }
  return {holding(places)};
}

/// The values in order of first appearance, and for each element its place among them.
Infos infer_unique(const OpContext& context) {
  const Shape shape = with_rank(context.shape(0), 1, "the input");
  const DType dtype = context.dtype(0), place_type = index_dtype(context, "out_idx", DType::int32);
  if (!has_all_values(context)) return {{dtype, {any}}, {place_type, shape}};
  const Tensor& value = context.inputs[0].value;
  const auto find = [&]<class T>(const std::vector<T>& elements) -> Infos {
    std::unordered_map<T, int64_t> seen;
    std::vector<T> distinct;
    Dims places;
    for (const T element : elements) {
      const auto [entry, is_new] = seen.emplace(element, std::ssize(distinct));
      places.push_back(entry->second);
      if (is_new) distinct.push_back(element);
      // No NaN equals another, and they would all share one bucket.
      if (std::isnan(element)) seen.erase(entry);
    }
    return {holding(Tensor::of({distinct.size()}, distinct).cast(dtype)),
            known_integer_info(place_type, shape, places)};
  };
  return is_floating(dtype) ? find(value.to_vector<double>()) : find(value.to_vector<int64_t>());
}

struct Box {
  /// From any two opposite corners.
  explicit Box(const float* corners)
      : top(std::min(corners[0], corners[2])),
        left(std::min(corners[1], corners[3])),
        bottom(std::max(corners[0], corners[2])),
        right(std::max(corners[1], corners[3])) {}

  float area() const { return (bottom - top) * (right - left); }
  /// The intersection over the union.
  float overlap(const Box& other) const {
    const float height = std::min(bottom, other.bottom) - std::max(top, other.top);
    const float width = std::min(right, other.right) - std::max(left, other.left);
    return height > 0 && width > 0 ? height * width / (area() + other.area() - height * width) : 0;
  }

  float top, left, bottom, right;
};

Infos infer_suppression(const OpContext& context) {
  const Shape boxes = merged(context.shape(0), {any, 4}, "the boxes and their four coordinates");
  merged(context.shape(1), {boxes[0]}, "the scores and the boxes");
  for (const size_t input : {2, 3, 4}) with_rank(context.shape(input), 0, "a limit or a threshold");
  if (!has_all_values(context)) return {{DType::int32, {any}}};

  const std::vector<float> corners = context.inputs[0].value.to_vector<float>();
  const std::vector<float> scores = context.inputs[1].value.to_vector<float>();
  const auto most = context.inputs[2].value.item<int64_t>();
  const auto most_overlap = context.inputs[3].value.item<float>(),
             floor = context.inputs[4].value.item<float>();
  Dims candidates(scores.size()), chosen;
  std::iota(candidates.begin(), candidates.end(), 0);
  std::erase_if(candidates, [&](int64_t index) { return !(scores[index] > floor); });
  std::ranges::stable_sort(candidates, std::greater(), [&](int64_t index) { return scores[index]; });
  std::vector<Box> kept;
  for (const int64_t index : candidates) {
    if (std::ssize(chosen) >= most) break;
    const Box box(&corners[4 * index]);
    if (std::ranges::any_of(kept, [&](const Box& other) { return box.overlap(other) > most_overlap; }))
      continue;
    kept.push_back(box);
    chosen.push_back(index);
  }
  return {known_integer_info(DType::int32, {chosen.size()}, chosen)};
}

}  // namespace

Family selecting_ops() {
  static constexpr OpDef ops[] = {
      {.type = "Where", .inputs = "const T", .infer = infer_where, .gradient = not_differentiable},
      {.type = "Unique", .inputs = "const T:number", .infer = infer_unique, .gradient = not_differentiable},
      {.type = "NonMaxSuppressionV3",
       .inputs = "const T:float, const T, const int32, const T_threshold:float, const T_threshold",
       .infer = infer_suppression,
       .gradient = not_differentiable},
  };
  return ops;
}

Output where(const Output& condition, std::string_view name) { return make("Where", {condition}, {}, name); }

Output boolean_mask(const Output& x, const Output& mask, std::string_view name) {
  return compose(x.graph(), name, "boolean_mask", [&] {
    if (mask.dtype() != DType::boolean) fail("boolean_mask: the mask must be bool, not {}", mask.dtype());
    Dims leading = x.shape().dims();
    Output fitting = mask;
    if (mask.shape().has_rank() && x.shape().rank() >= mask.shape().rank()) {
      leading.resize(mask.shape().rank());
      merged(Shape(leading), mask.shape(), "boolean_mask: the leading axes and the mask");
      // Sizes that are fed are compared by a sum that does not broadcast.
      if (!Shape(leading).is_known() || !mask.shape().is_known()) {
        const Output sizes = strided_slice(shape_of(x), {{.end = mask.shape().rank()}});
        fitting = add_n({fill(x.graph(), sizes, 0, DType::int32), cast(mask, DType::int32)}, "same_shape");
      }
    }
    return make("GatherNd", {x, where(fitting)});
  });
}

Unique unique(const Output& x, std::string_view name) {
  const Node node = make_node("Unique", {x}, {}, name);
  return {node.output(0), node.output(1)};
}

Output non_max_suppression(const Output& boxes, const Output& scores, const Operand& max_count,
                           SuppressionOptions options, std::string_view name) {
  return make("NonMaxSuppressionV3",
              {boxes, scores, max_count.in(boxes.graph(), DType::int32),
               Operand(options.iou_threshold).in(boxes.graph(), DType::float32),
               Operand(options.score_threshold).in(boxes.graph(), DType::float32)},
              {}, name);
}

}  // namespace gradweave
