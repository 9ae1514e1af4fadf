// Norms over batches, layers, groups and neighbours.
#include "graph/onnx/lowerings/families.h"

namespace gradweave::onnx {
namespace {

Output per_channel(const Output& vector, const Output& x) {
  return vector.shape().rank() == 1 ? with_trailing_axes(vector, rank_of(x) - 2) : vector;
}

struct Standardized {
  Standardized(const Output& x, const Dims& axes, double epsilon)
      : mean(reduce_mean(x, axes, {.keep_dims = true})),
        centred(x - mean),
        variance(reduce_mean(square(centred), axes, {.keep_dims = true})),
        factor(rsqrt(variance + epsilon)),
        result(centred * factor) {}

  Output mean, centred, variance, factor, result;
};

Dims all_but_channels(const Output& x) {
  Dims axes = count_from(1, std::max(rank_of(x), 2));
  axes[0] = 0;
  return axes;
}

Results normalize_batch(Call& c) {
  c.ignore({"spatial"});
  const Output x = c[0];
  const double epsilon = c.real("epsilon", 1e-5), momentum = c.real("momentum", 0.9);
  if (!c.flag("training_mode") && (c.opset >= 14 || !c.wants(1)))
    return (x - per_channel(c[3], x)) * per_channel(c[1] * rsqrt(c[4] + epsilon), x) + per_channel(c[2], x);
  const Standardized batch(x, all_but_channels(x), epsilon);
  const auto moved = [&](const Output& old, const Output& now) {
    return old * momentum + reshape(now, {-1}) * (1 - momentum);
  };
  return Outputs{batch.result * per_channel(c[1], x) + per_channel(c[2], x), moved(c[3], batch.mean),
                 moved(c[4], batch.variance)};
}

Dims trailing_axes(Call& c) {
  const int64_t axis = c.integer("axis", -1);
  return axis < 0 ? count_from(checked_count("the axis", axis, -256), 0)
                  : count_from(axis_in(axis, rank_of(c[0])), rank_of(c[0]));
}

Results normalize_layer(Call& c) {
  const Standardized layer(c[0], trailing_axes(c), c.real("epsilon", 1e-5));
  const Output scaled = layer.result * c[1];
  return Outputs{c.has(2) ? scaled + c[2] : scaled, layer.mean, layer.factor};
}

Results normalize_root_mean_square(Call& c) {
  return c[0] *
         rsqrt(reduce_mean(square(c[0]), trailing_axes(c), {.keep_dims = true}) + c.real("epsilon", 1e-5)) *
         c[1];
}

Results normalize_instance(Call& c) {
  const Output x = c[0];
  return Standardized(x, count_from(2, rank_of(x)), c.real("epsilon", 1e-5)).result * per_channel(c[1], x) +
         per_channel(c[2], x);
}

/// Before opset 21, scale and bias have one number for each group.
Results normalize_groups(Call& c) {
  const Output x = c[0], count = whole(c.graph, c.count("num_groups", 0));
  const Output groups =
      shaped(x, Outputs{size_at(x, 0), count, floor_divide(size_at(x, 1), count)} + dims_of(x, 2));
  Output result = Standardized(groups, count_from(2, rank_of(groups)), c.real("epsilon", 1e-5)).result;
  if (c.opset >= 21) result = reshape(result, sizes_of(x));
  return reshape(result * per_channel(c[1], result) + per_channel(c[2], result), sizes_of(x));
}

Results normalize_mean_and_variance(Call& c) {
  const Standardized all(c[0], c.attr("axes", Dims{0, 2, 3}), 0);
  return all.centred / (sqrt(all.variance) + 1e-9);
}

Results normalize_length(Call& c) {
  const Output x = c[0];
  const Dims axis{c.integer("axis", -1)};
  const int64_t order = c.integer("p", 2);
  if (order != 1 && order != 2) fail("p must be 1 or 2, not {}", order);
  const Output sum = reduce_sum(order == 1 ? abs(x) : square(x), axis, {.keep_dims = true});
  return divide_no_nan(x, root_of(sum, static_cast<double>(order)));
}

Results normalize_neighbours(Call& c) {
  const Output x = c[0];
  const int64_t size = checked_few("size", c.count("size", 0));
  std::vector<PadAxis> margins(std::max(rank_of(x), 2));
  margins[1] = {(size - 1) / 2, size / 2};
  const Output squares = pad(square(x), margins);
  Outputs terms;
  for (int64_t offset = 0; offset < size; ++offset)
    terms.push_back(part_along(squares, 1, offset, size_at(x, 1) + offset));
  return x * pow(c.real("bias", 1) + c.real("alpha", 1e-4) / static_cast<double>(size) * add_n(terms),
                 -c.real("beta", 0.75));
}

}  // namespace

Family normalization_lowerings() {
  return {
      {"BatchNormalization", normalize_batch},
      {"LayerNormalization", normalize_layer},
      {"RMSNormalization", normalize_root_mean_square},
      {"InstanceNormalization", normalize_instance},
      {"GroupNormalization", normalize_groups},
      {"MeanVarianceNormalization", normalize_mean_and_variance},
      {"LpNormalization", normalize_length},
      {"LRN", normalize_neighbours},
  };
}

}  // namespace gradweave::onnx
