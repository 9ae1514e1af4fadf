// Pools over any number of axes.
#include "core/arithmetic.h"
#include "graph/onnx/lowerings/families.h"
#include "graph/onnx/lowerings/images/window.h"
#include "ops/levels.h"

namespace gradweave::onnx {
namespace {

struct Pool {
  Pool(Call& c, const Output& x) : given(c, c.attr<Dims>("kernel_shape")), whole_window(given) {
    given.pad_automatically(c, x);
    whole_window = given;
    // More padding lets a last window hang over the end, as long as it begins before the padding.
    for (int axis = 0; c.flag("ceil_mode") && axis < given.rank(); ++axis) {
      const int64_t stride = given.strides[axis], after = given.after[axis], size = x.shape()[2 + axis];
      int64_t& more = whole_window.after[axis];
      more = std::min(after + stride - 1, std::max(after, given.span(axis) - 1));
      if (size != any)
        more = std::max(after,
                        more - (checked_sum(size, given.before[axis] + more) - given.span(axis)) % stride);
    }
  }

  /// [batch, channels, steps..., taps] of images that are padded already.
  Output windows(Output x) const {
    const int rank = given.rank();
    Dims order{0, 1};
    for (int axis = rank; axis-- > 0;) x = gather(x, given.places(axis, size_at(x, 2 + axis)), 2 + axis);
    for (const int first : {2, 3}) {
      for (int axis = 0; axis < rank; ++axis) order.push_back(first + 2 * axis);
    }
    x = transpose(x, order);
    return shaped(x, dims_of(x, 0, 2 + rank) + Outputs{product_of(x.graph(), dims_of(x, 2 + rank))});
  }

  static Output plain(std::string_view type, const Output& x, const Window& window) {
    Attrs attrs = window.attrs();
    attrs.set("ksize", Dims{1, window.rank() > 1 ? window.sizes[0] : 1, window.sizes.back(), 1});
    return channels_first(op(type, {channels_last(x, window.rank())}, std::move(attrs)), window.rank());
  }

  /// Over whole windows of images that are padded already.
  Output means(const Output& x) const {
    if (!given.is_plain()) return reduce_mean(windows(x), -1);
    Window valid = given;
    valid.before = valid.after = Dims(given.rank(), 0);
    return plain("AvgPool", x, valid);
  }

  Window given;
  Window whole_window;
};

Results pool_maximum(Call& c) {
  const Output x = c[0];
  const Pool pool(c, x);
  const bool is_column_major = c.flag("storage_order");
  const bool is_bytes = is_byte(x.dtype());
  if (pool.given.is_plain() && (is_floating(x.dtype()) || is_bytes) && !c.wants(1))
    return cast(Pool::plain("MaxPool", is_bytes ? cast(x, DType::float32) : x, pool.whole_window), x.dtype());
  const Output lowest =
      constant(c.graph, Tensor::scalar(-infinity).cast(is_floating(x.dtype()) ? x.dtype() : DType::int32));
  const Output windows = pool.windows(pool.whole_window.pad(cast(x, lowest.dtype()), lowest));
  const Output winners = expand_dims(argmax(windows), -1);
  const auto of_winners = [&](const Output& all) { return squeeze(gather_elements(all, winners, -1), -1); };

  Dims order = count_from(0, rank_of(x));
  if (is_column_major) std::reverse(order.begin() + 2, order.end());
  const Output places =
      permuted(reshape(count_to(product_of(c.graph, dims_of(x))), sizes_of(permuted(x, order))), order);
  return Outputs{cast(of_winners(windows), x.dtype()),
                 of_winners(pool.windows(pool.whole_window.pad(places)))};
}

Results pool_average(Call& c) {
  const Output x = c[0];
  const Pool pool(c, x);
  const Window &given = pool.given, &all = pool.whole_window;
  const bool counts_padding = c.flag("count_include_pad");
  if (given.is_same && given.is_plain() && !counts_padding) return Pool::plain("AvgPool", x, given);
  const Output means = pool.means(all.pad(x));
  if (!all.is_padded() || (counts_padding && all.after == given.after)) return means;

  Output counted = fill(c.graph, stack(Outputs(2, whole(c.graph, 1)) + dims_of(x, 2)), 1, x.dtype());
  counted = given.pad(counted, counts_padding ? Operand(1).like(x) : Output());
  Window overhang = all;
  for (int axis = 0; axis < all.rank(); ++axis) {
    overhang.before[axis] = 0;
    overhang.after[axis] -= given.after[axis];
  }
  return means / pool.means(overhang.pad(counted));
}

Results pool_norm(Call& c) {
  const Pool pool(c, c[0]);
  const auto order = static_cast<double>(c.count("p", 2));
  double taps = 1;
  for (const int64_t size : pool.given.sizes) taps *= static_cast<double>(size);
  return root_of(pool.means(pool.whole_window.pad(pow(abs(c[0]), order))) * taps, order);
}

Results pool_all(Call& c) {
  const Output x = c[0];
  const Dims axes = count_from(2, rank_of(x));
  if (c.type == "GlobalAveragePool") return reduce_mean(x, axes, {.keep_dims = true});
  if (c.type == "GlobalMaxPool") return reduce_max(x, axes, {.keep_dims = true});
  const auto order = static_cast<double>(c.count("p", 2));
  return root_of(reduce_sum(pow(abs(x), order), axes, {.keep_dims = true}), order);
}

Results unpool(Call& c) {
  const Output x = c[0];
  const Window window(c, c.attr<Dims>("kernel_shape"));
  Outputs dims = dims_of(x, 0, 2 + window.rank());
  for (int axis = 0; axis < window.rank(); ++axis)
    dims[2 + axis] = (dims[2 + axis] - 1) * window.strides[axis] +
                     (window.sizes[axis] - window.before[axis] - window.after[axis]);
  if (c.has(2)) dims = entries_of(c[2]);
  const Output zeros = fill(c.graph, {product_of(c.graph, dims)}, 0, x.dtype());
  return shaped(op("TensorScatterUpdate", {zeros, reshape(c[1], {-1, 1}), reshape(x, {-1})}), dims);
}

}  // namespace

Family pooling_lowerings() {
  return {
      {"MaxPool", pool_maximum},       {"AveragePool", pool_average}, {"LpPool", pool_norm},
      {"GlobalAveragePool", pool_all}, {"GlobalMaxPool", pool_all},   {"GlobalLpPool", pool_all},
      {"MaxUnpool", unpool},
  };
}

}  // namespace gradweave::onnx
