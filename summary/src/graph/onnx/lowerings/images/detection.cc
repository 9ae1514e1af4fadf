// Non-max suppression for each image and class.
#include "graph/onnx/lowerings/families.h"

namespace gradweave::onnx {
namespace {

/// [count, 3]: the image, the class and the box.
Results suppress_boxes(Call& c) {
  Output boxes = c[0];
  const Output scores = c[1];
  if (c.flag("center_point_box")) {
    const Outputs halves = split(boxes, 2, -1);
    boxes = concat({halves[0] - halves[1] / 2, halves[0] + halves[1] / 2}, -1);
  }
  const auto number = [&](size_t input, double fallback, DType dtype) {
    return c.has(input) ? as_number(c[input], dtype) : Operand(fallback).in(c.graph, dtype);
  };
  const Output most = cast(clip_by_value(number(2, 0, DType::int64), 0, size_at(scores, 2)), DType::int32);
  const Output overlap = number(3, 0, DType::float32), floor = number(4, -infinity, DType::float32);
  const Output classes = size_at(scores, 1), pairs = size_at(scores, 0) * classes;
  const auto choose = [&](const Output& pair) {
    const Output image = floor_divide(pair, classes), kind = floor_mod(pair, classes);
    const Output chosen =
        cast(op("NonMaxSuppressionV3",
                {gather(boxes, image), gather(gather(scores, image), kind), most, overlap, floor}),
             DType::int64);
    return stack({zeros_like(chosen) + image, zeros_like(chosen) + kind, chosen}, 1);
  };
  if (known_number(pairs) == 1) return choose(whole(c.graph, 0));
  // Each pair's list is filled up with -1, since a loop stacks rows of one shape.
  const auto step = [&](const Outputs&, const Outputs& pair) {
    const Output chosen = choose(pair[0]), none = whole(c.graph, 0);
    return ScanStep{
        .rows = {padded(chosen + 1, {none, none}, {cast(most, DType::int64) - size_at(chosen, 0), none}) -
                 1}};
  };
  const Output all = reshape(scan(step, {}, {count_to(pairs)}).stacked[0], {-1, 3});
  return boolean_mask(all, greater_equal(strided_slice(all, {{}, {.at = 0}}), 0));
}

}  // namespace

Family detection_lowerings() { return {{"NonMaxSuppression", suppress_boxes}}; }

}  // namespace gradweave::onnx
