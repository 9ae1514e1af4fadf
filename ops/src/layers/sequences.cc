// The layers for [batch, steps, features].
#include <gradweave/ops.h>
#include <gradweave/ops/layers.h>

#include "layers/layer_checks.h"

namespace gradweave {

MultiHeadAttention::MultiHeadAttention(int64_t heads, int64_t head_width, MultiHeadAttentionOptions options,
                                       std::string_view name)
    : Layer("attention", name),
      heads_(positive(heads, "MultiHeadAttention", "heads")),
      head_width_(positive(head_width, "MultiHeadAttention", "features in a head")),
      options_(options) {}

Output MultiHeadAttention::apply(const Output& x) const { return build(x, x, {}); }

Output MultiHeadAttention::attend(const Output& x, const Output& memory, const Output& mask) const {
  return enter(x, {}, [&] { return build(x, memory, mask); });
}

Output MultiHeadAttention::build(const Output& x, const Output& memory, const Output& mask) const {
  if (mask) require_input(mask.shape().rank() == 3, mask, "a mask of shape [batch, places, memory's places]");
  const int64_t width = heads_ * head_width_;
  const auto to_heads = [&](const Output& source, std::string_view name) {
    require_input(source.shape().rank() == 3, source, "a shape [batch, places, features]");
    const Output projected = Dense(width, {}, name)(source);
    return transpose(reshape(projected, {-1, dim(source, 1), heads_, head_width_}), {0, 2, 1, 3});
  };
  const Output queries = to_heads(x, "query");
  const Output keys = to_heads(memory, "key");
  const Output values = to_heads(memory, "value");
  const Output mixed = attention(queries, keys, values,
                                 {.causal = options_.causal, .mask = mask ? expand_dims(mask, 1) : mask});
  const Output joined = reshape(transpose(mixed, {0, 2, 1, 3}), {-1, dim(x, 1), width});
  return Dense(feature_count(x), {}, "output")(joined);
}

}  // namespace gradweave
