// Ops that read images between their pixels.
#include "graph/onnx/lowerings/families.h"
#include "graph/onnx/lowerings/images/interpolation.h"
#include "graph/onnx/lowerings/images/window.h"

namespace gradweave::onnx {
namespace {

/// A neighbour along one axis or along all: its int64 place, and its weight.
struct Tap {
  Output place;
  Output weight;
};

using Taps = std::vector<Tap>;

/// Neighbours outside the axis weigh nothing, unless `fold` has brought them in.
Taps taps_around(const Output& places, const Output& size, std::string_view mode,
                 const std::function<Output(const Output&)>& fold = {}) {
  const Output last = cast(size, places.dtype()) - 1;
  const int reach = mode == "cubic" ? 2 : 1;
  Taps taps;
  for (int offset = 1 - reach; offset <= (mode == "nearest" ? 0 : reach); ++offset) {
    Output neighbour = mode == "nearest" ? round(places) : floor(places) + offset;
    const Output weight = mode == "nearest" ? ones_like(places)
                          : reach == 2      ? cubic_weight(neighbour - places, -0.75)
                          : offset == 0     ? 1 - (places - neighbour)
                                            : places - (neighbour - 1);
    if (fold) neighbour = fold(neighbour);
    const Output inside = clip_by_value(neighbour, 0, last);
    taps.push_back({cast(inside, DType::int64), select(equal(inside, neighbour), weight, 0)});
  }
  return taps;
}

/// The weighted neighbours [points..., channels] in `x` [images, channels, sizes...]. `image` picks one for
/// each point.
Outputs neighbours_in(const Output& x, const Output& image, const std::vector<Taps>& axes) {
  const Output pixels = shaped(move_axis(x, 1, -1), {whole(x.graph(), -1), size_at(x, 1)});
  Taps corners{{image, Operand(1).like(x)}};
  for (int axis = 2; const Taps& taps : axes) {
    Taps further;
    for (const Tap& corner : corners) {
      for (const Tap& tap : taps)
        further.push_back(
            {corner.place * size_at(x, axis) + tap.place, corner.weight * cast(tap.weight, x.dtype())});
    }
    corners = std::move(further);
    ++axis;
  }
  Outputs terms;
  for (const Tap& corner : corners)
    terms.push_back(gather(pixels, corner.place) * expand_dims(corner.weight, -1));
  return terms;
}

Results sample_grid(Call& c) {
  const Output x = c[0], grid = c[1];
  std::string mode = c.choice("mode", {"linear", "nearest", "cubic", "bilinear", "bicubic"});
  if (mode.starts_with("bi")) mode.erase(0, 2);
  const std::string padding = c.choice("padding_mode", {"zeros", "border", "reflection"});
  const bool aligns = c.flag("align_corners");
  const int rank = rank_of(x) - 2;
  if (rank < 1 || rank > 3) fail("gradweave samples images with one to three axes");
  std::vector<Taps> axes;
  for (int axis = 0; axis < rank; ++axis) {
    const Output size = size_at(x, 2 + axis), length = cast(size, grid.dtype());
    const Output along = gather(grid, whole(c.graph, rank - 1 - axis), -1) + 1;
    const Output places = aligns ? along / 2 * (length - 1) : (along * length - 1) / 2;
    const auto fold = [&](Output place) {
      if (padding == "reflection") {
        const double low = aligns ? 0 : -0.5;
        const Output period = maximum(2 * (aligns ? length - 1 : length), 1),
                     phase = floor_mod(place - low, period);
        place = minimum(phase, period - phase) + low;
      }
      return padding == "zeros" ? place : clip_by_value(place, 0, length - 1);
    };
    axes.push_back(taps_around(mode == "cubic" ? places : fold(places), size, mode, fold));
  }
  return move_axis(add_n(neighbours_in(x, count_to(size_at(x, 0), rank), axes)), -1, 1);
}

Results affine_grid(Call& c) {
  const Output theta = c[0];
  const Outputs all = entries_of(c[1]);
  if (all.size() < 3) fail("the size has too few axes");
  const Outputs sizes(all.begin() + 2, all.end());
  const auto rank = static_cast<int>(sizes.size());
  Outputs coordinates{fill(c.graph, stack(sizes), 1, theta.dtype())};
  for (int axis = 0; axis < rank; ++axis) {
    const Output steps = cast(count_to(sizes[axis], rank - 1 - axis), theta.dtype()),
                 length = cast(sizes[axis], theta.dtype());
    const Output places =
        c.flag("align_corners") ? divide_no_nan(2 * steps, length - 1) - 1 : (2 * steps + 1) / length - 1;
    coordinates.insert(coordinates.begin(), broadcast_to(places, stack(sizes)));
  }
  const Output points = matmul(reshape(stack(coordinates, -1), {-1, rank + 1}), theta, {.transpose_b = true});
  return shaped(points, Outputs{all[0]} + sizes + Outputs{whole(c.graph, rank)});
}

/// The points are [regions, rows, columns, points down, points across]. Spare ones weigh nothing.
Results align_regions(Call& c) {
  const Output x = c[0], boxes = c[1] * c.real("spatial_scale", 1);
  const bool is_centred = c.opset >= 16 && c.choice("coordinate_transformation_mode",
                                                    {"half_pixel", "output_half_pixel"}) == "half_pixel";
  const int64_t ratio = c.count("sampling_ratio", 0, 0);
  const bool is_mean = c.choice("mode", {"avg", "max"}) == "avg";
  std::vector<Taps> axes;
  for (const int axis : {0, 1}) {
    const int64_t bins = c.count(axis == 0 ? "output_height" : "output_width", 1);
    const auto edge = [&](int64_t place) {
      return with_trailing_axes(gather(boxes, whole(c.graph, place), 1), 4);
    };
    const Output extent = edge(3 - axis) - edge(1 - axis),
                 bin = (is_centred ? extent : maximum(extent, 1)) / bins;
    const Output count = ratio > 0 ? Operand(ratio).like(x) : maximum(ceil(bin), 0);
    const Output most = ratio > 0 ? whole(c.graph, ratio) : cast(maximum(reduce_max(count), 1), DType::int64);
    const Output points = cast(count_to(most, 1 - axis), x.dtype()), size = size_at(x, 2 + axis);
    const Output places =
        edge(1 - axis) - (is_centred ? 0.5 : 0) +
        (cast(count_to(whole(c.graph, bins), 3 - axis), x.dtype()) + (points + 0.5) / maximum(count, 1)) *
            bin;
    const Output length = cast(size, x.dtype());
    const Output counts =
        logical_and(less(points, count), logical_and(greater_equal(places, -1), less_equal(places, length)));
    for (Tap& tap : axes.emplace_back(taps_around(clip_by_value(places, 0, length - 1), size, "linear")))
      tap.weight = select(counts, is_mean ? tap.weight / maximum(count, 1) : tap.weight, 0);
  }
  const Outputs terms = neighbours_in(x, with_trailing_axes(cast(c[2], DType::int64), 4), axes);
  return move_axis(is_mean ? reduce_sum(add_n(terms), {3, 4}) : reduce_max(stack(terms), {0, 4, 5}), -1, 1);
}

/// The points are [batch, groups of offsets, taps down, taps across, rows, columns].
Results deformable_convolution(Call& c) {
  c.ignore({"kernel_shape"});
  const Output x = c[0], filter = c[1], rest = whole(c.graph, -1);
  if (rank_of(x) != 4) fail("gradweave deforms only images with two axes");
  const Window window(c, {known_size(filter, 2), known_size(filter, 3)});
  const Output groups = whole(c.graph, c.count("group", 1)),
               parts = whole(c.graph, c.count("offset_group", 1)), batch = size_at(x, 0);
  const Outputs leading = Outputs{batch, parts} + dims_of(filter, 2), steps = dims_of(c[2], 2, 4);
  const Output offsets = shaped(c[2], leading + Outputs{whole(c.graph, 2)} + steps);
  std::vector<Taps> axes;
  for (const int axis : {0, 1}) {
    const Output regular = count_to(leading[2 + axis], 3 - axis) * window.dilations[axis] +
                           count_to(steps[axis], 1 - axis) * window.strides[axis] - window.before[axis];
    axes.push_back(taps_around(gather(offsets, whole(c.graph, axis), 4) + cast(regular, x.dtype()),
                               size_at(x, 2 + axis), "linear"));
  }
  const Output images = shaped(x, Outputs{batch * parts, floor_divide(size_at(x, 1), parts)} + dims_of(x, 2));
  Output samples = add_n(neighbours_in(images, count_to(batch, 5) * parts + count_to(parts, 4), axes));
  if (c.has(4)) samples = samples * expand_dims(shaped(c[4], leading + steps), -1);
  const Output patches = shaped(move_axis(samples, -1, 2), {batch, groups, rest, steps[0] * steps[1]});
  const Output sums =
      shaped(matmul(shaped(filter, {groups, rest, product_of(c.graph, dims_of(filter, 1))}), patches),
             Outputs{batch, size_at(filter, 0)} + steps);
  return c.has(3) ? sums + with_trailing_axes(c[3], 2) : sums;
}

}  // namespace

Family sampling_lowerings() {
  return {
      {"GridSample", sample_grid},
      {"AffineGrid", affine_grid},
      {"RoiAlign", align_regions},
      {"DeformConv", deformable_convolution},
  };
}

}  // namespace gradweave::onnx
