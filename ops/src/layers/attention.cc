#include <gradweave/ops.h>
#include <gradweave/ops/layers.h>

#include "layers/layer_checks.h"

namespace gradweave {

MultiHeadAttention::MultiHeadAttention(int64_t heads, int64_t head_width, MultiHeadAttentionOptions options,
                                       std::string_view name)
    : Layer("attention", name),
      heads_(positive(heads, "MultiHeadAttention", "heads")),
      head_width_(positive(head_width, "MultiHeadAttention", "features in a head")),
      options_(options) {
  if (options.rotary && head_width % 2 != 0)
    fail("MultiHeadAttention needs an even number of features in a head for `rotary`, not {}", head_width);
}

Output MultiHeadAttention::apply(const Output& x) const { return build(x, x, {}); }

Output MultiHeadAttention::attend(const Output& x, const Output& memory, const Output& mask) const {
  return enter(x, {}, [&] { return build(x, memory, mask); });
}

/// Projects with the Dense layer `name`, to [batch, heads, places, head_width].
Output MultiHeadAttention::to_heads(const Output& x, std::string_view name, const Operand& first) const {
  require_input(x.shape().rank() == 3, x, "a shape [batch, places, features]");
  const Output projected = Dense(heads_ * head_width_, {}, name)(x);
  Output heads = transpose(reshape(projected, {-1, dim(x, 1), heads_, head_width_}), {0, 2, 1, 3});
  return options_.rotary && name != "value" ? rotary_positions(heads, first, {options_.max_wavelength})
                                            : heads;
}

Output MultiHeadAttention::from_heads(const Output& mixed, const Output& x) const {
  const Output joined = reshape(transpose(mixed, {0, 2, 1, 3}), {-1, dim(x, 1), heads_ * head_width_});
  return Dense(feature_count(x), {}, "output")(joined);
}

Output MultiHeadAttention::build(const Output& x, const Output& memory, const Output& mask) const {
  if (mask) require_input(mask.shape().rank() == 3, mask, "a mask of shape [batch, places, memory's places]");
  const Output queries = to_heads(x, "query", 0);
  const Output keys = to_heads(memory, "key", 0);
  const Output values = to_heads(memory, "value", 0);
  const AttentionOptions seen{.causal = options_.causal, .mask = mask ? expand_dims(mask, 1) : mask};
  return from_heads(attention(queries, keys, values, seen), x);
}

Output MultiHeadAttention::empty_cache(const Graph& graph, const Operand& batch, const Operand& capacity,
                                       DType dtype) const {
  return fill(graph, {batch, 2, heads_, capacity, head_width_}, 0, dtype, "empty_cache");
}

// The cache keeps its shape, so one plan serves every step, and a loop can carry it.
MultiHeadAttention::Cached MultiHeadAttention::attend_cached(const Output& x, const Output& cache,
                                                             const Operand& first) const {
  if (!options_.causal)
    fail("layer '{}' needs the option `causal` for a cache, or earlier places would see later ones", name());
  Cached result;
  result.output = enter(x, {}, [&] {
    const Graph graph = x.graph();
    const Shape wanted{x.shape()[0], 2, heads_, any, head_width_};
    require_input(
        cache.dtype() == x.dtype() && cache.shape().rank() == 5 && cache.shape().is_compatible_with(wanted),
        cache, fmt::format("a cache of {} {}, as from empty_cache", x.dtype(), wanted));
    Output start = first.in(graph, DType::int32);
    require_input(!is_floating(start.dtype()) && start.shape().rank() == 0, start,
                  "an integer scalar for the first place");
    start = cast(start, DType::int32);
    const Output queries = to_heads(x, "query", start);
    const Output fresh = stack({to_heads(x, "key", start), to_heads(x, "value", start)}, 1);

    const Output count = dim(x, 1), slots = range(graph, 0, dim(cache, 3));
    // This look-up changes no number, and fails for a place that has no slot.
    const Output places = gather(slots, range(graph, 0, count) + start, 0, "place_within_cache_capacity");
    const Output offsets = slots - start, nearest = clip_by_value(offsets, 0, count - 1);
    const Output spread = x.shape()[1] == 1 ? fresh : gather(fresh, nearest, 3);
    const Output is_fresh = reduce_any(equal(expand_dims(slots, 1), places), 1, {.keep_dims = true});
    result.cache = select(is_fresh, spread, cache);

    const std::vector<Output> seen = unstack(result.cache, 1);
    return from_heads(
        attention(queries, seen[0], seen[1], {.mask = less_equal(slots, expand_dims(places, 1))}), x);
  });
  return result;
}

}  // namespace gradweave
