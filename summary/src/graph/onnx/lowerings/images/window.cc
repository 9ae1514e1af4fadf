#include "graph/onnx/lowerings/images/window.h"

#include "core/arithmetic.h"

namespace gradweave::onnx {

Window::Window(Call& call, Dims kernel) : sizes(std::move(kernel)) {
  if (sizes.empty() || sizes.size() > 8) fail("its window has {} axes", sizes.size());
  const auto listed = [&](std::string_view name, size_t count, int64_t least) {
    Dims numbers = call.attr(name, Dims(count, least));
    if (numbers.size() != count)
      fail("it has {} {} for a window with {} axes", numbers.size(), name, sizes.size());
    for (const int64_t number : numbers) checked_count(name, number, least);
    return numbers;
  };
  for (const int64_t size : sizes) checked_count("the window's size", size, 1);
  strides = listed("strides", sizes.size(), 1);
  dilations = listed("dilations", sizes.size(), 1);
  const Dims pads = listed("pads", 2 * sizes.size(), 0);
  before.assign(pads.begin(), pads.begin() + rank());
  after.assign(pads.begin() + rank(), pads.end());
}

void Window::pad_automatically(Call& call, const Output& x) {
  const std::string mode = call.choice("auto_pad", {"NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER", ""});
  for (int axis = 0; axis < rank() && mode.starts_with("SAME"); ++axis) {
    const bool is_open = strides[axis] > 1 && x.shape()[2 + axis] == any;
    if (is_open && mode == "SAME_UPPER" && rank() <= 2) {
      is_same = true;
      continue;
    }
    const int64_t size = strides[axis] == 1 ? 1 : known_size(x, 2 + axis);
    const int64_t total =
        std::max<int64_t>((ceil_div(size, strides[axis]) - 1) * strides[axis] + span(axis) - size, 0);
    before[axis] = mode == "SAME_UPPER" ? total / 2 : total - total / 2;
    after[axis] = total - before[axis];
  }
}

bool Window::is_padded() const { return std::ranges::max(before) > 0 || std::ranges::max(after) > 0; }

Attrs Window::attrs() const {
  const auto height = [&](const Dims& numbers, int64_t fallback) {
    return rank() > 1 ? numbers[rank() - 2] : fallback;
  };
  const auto for_images = [&](const Dims& numbers) { return Dims{1, height(numbers, 1), numbers.back(), 1}; };
  const Dims pads{0, 0, height(before, 0), height(after, 0), before.back(), after.back(), 0, 0};
  const bool is_explicit = !is_same && std::ranges::max(pads) > 0;
  Attrs all{{"strides", for_images(strides)},
            {"padding", std::string(is_same       ? "SAME"
                                    : is_explicit ? "EXPLICIT"
                                                  : "VALID")},
            {"data_format", std::string("NHWC")}};
  if (is_explicit) all.set("explicit_paddings", pads);
  if (for_images(dilations) != Dims{1, 1, 1, 1}) all.set("dilations", for_images(dilations));
  return all;
}

Output Window::pad(const Output& x, const Output& value) const {
  if (is_same) fail("with auto_pad and these options, the images must have a fixed size");
  const auto for_all_axes = [&](Dims numbers) {
    numbers.insert(numbers.begin(), 2, 0);
    return entries_of(wholes(x.graph(), numbers));
  };
  return padded(x, for_all_axes(before), for_all_axes(after), value);
}

Output Window::places(int axis, const Output& padded_size) const {
  const Output steps = floor_divide(padded_size - span(axis), strides[axis]) + 1;
  return count_to(steps, 1) * strides[axis] + count_to(whole(steps.graph(), sizes[axis])) * dilations[axis];
}

Output channels_last(const Output& x, int spatial_rank) {
  Dims order = count_from(1, spatial_rank + 2);
  order[0] = 0;
  order.push_back(1);
  const Output moved = transpose(x, order);
  return spatial_rank == 1 ? expand_dims(moved, 1) : moved;
}

Output channels_first(const Output& x, int spatial_rank) {
  Dims order = count_from(-1, spatial_rank + 1);
  order[0] = 0;
  order[1] = spatial_rank + 1;
  return transpose(spatial_rank == 1 ? squeeze(x, 1) : x, order);
}

}  // namespace gradweave::onnx
