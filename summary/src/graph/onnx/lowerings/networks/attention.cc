// Attention and rotary positions.
#include "graph/onnx/lowerings/families.h"

namespace gradweave::onnx {
namespace {

/// From [batch, steps, heads * width] to [batch, steps, heads, width].
Output with_heads(const Output& x, int64_t heads) {
  return shaped(x, dims_of(x, 0, 2) +
                       Outputs{whole(x.graph(), heads),
                               floor_divide(size_at(x, 2), checked_count("the number of heads", heads, 1))});
}

Output joined_heads(const Output& x) {
  return shaped(x, dims_of(x, 0, 2) + Outputs{product_of(x.graph(), dims_of(x, 2))});
}

/// Repeats each head for the queries' heads that share it.
Output shared_among(const Output& x, const Output& heads) {
  const Outputs dims = dims_of(x, 0, 4);
  if (known(heads) && known(heads) == known(dims[1])) return x;
  const Output copies = broadcast_to(
      expand_dims(x, 2), stack({dims[0], dims[1], floor_divide(heads, dims[1]), dims[2], dims[3]}));
  return shaped(copies, {dims[0], heads, dims[2], dims[3]});
}

/// What is added to the scores, or no tensor.
Output attention_bias(Call& c, const Output& q, const Output& keys) {
  Output bias;
  const Output zero = Operand(0).like(q), count = size_at(keys, 2);
  const auto include = [&](const Output& term) {
    const Output real = term.dtype() == DType::boolean ? select(term, zero, -infinity) : term;
    bias = bias ? bias + real : real;
  };
  if (c.has(3)) {
    include(c[3]);
    Outputs before(std::max(rank_of(bias), 1), whole(c.graph, 0)), after = before;
    after.back() = count - size_at(bias, -1);
    if (c.opset >= 24) bias = padded(bias, before, after, Operand(-infinity).like(q));
  }
  if (c.flag("is_causal"))
    include(less_equal(count_to(count),
                       count_to(size_at(q, 2), 1) + (c.has(4) ? size_at(c[4], 2) : whole(c.graph, 0))));
  if (c.has(6)) include(less(count_to(count), with_trailing_axes(c[6], 3)));
  return bias;
}

Results attend(Call& c) {
  c.ignore({"softmax_precision", "q_num_heads", "kv_num_heads"});
  const bool is_joined = rank_of(c[0]) == 3;
  const auto by_head = [&](size_t input, std::string_view heads) {
    return is_joined ? move_axis(with_heads(c[input], c.attr<int64_t>(heads)), 2, 1) : c[input];
  };
  const Output q = by_head(0, "q_num_heads"), heads = size_at(q, 1);
  Output k = by_head(1, "kv_num_heads"), v = by_head(2, "kv_num_heads");
  if (c.has(4)) k = concat({c[4], k}, 2);
  if (c.has(5)) v = concat({c[5], v}, 2);

  const Output scale =
      c.has_attr("scale") ? Operand(c.attr<double>("scale")).like(q) : rsqrt(cast(size_at(q, 3), q.dtype()));
  const Output bias = attention_bias(c, q, k);
  const double cap = c.real("softcap", 0);
  Outputs stages{matmul(q, shared_among(k, heads), {.transpose_b = true}) * scale};
  stages.push_back(bias ? stages[0] + bias : stages[0]);
  stages.push_back(cap > 0 ? tanh(stages[1] / cap) * cap : stages[1]);
  stages.push_back(softmax(stages[2]));
  const Output mixed = matmul(stages[3], shared_among(v, heads));
  return Outputs{is_joined ? joined_heads(move_axis(mixed, 1, 2)) : mixed, k, v,
                 stages[axis_in(c.integer("qk_matmul_output_mode", 0), 4)]};
}

Results rotate(Call& c) {
  const int64_t heads = c.integer("num_heads", 0), given = c.count("rotary_embedding_dim", 0, 0);
  const bool is_joined = rank_of(c[0]) == 3, interleaves = c.flag("interleaved");
  const Output x = is_joined ? with_heads(c[0], heads) : c[0];
  const Output width = given > 0 ? whole(c.graph, given) : size_at(x, 3), half = floor_divide(width, 2);
  const auto table = [&](size_t input) {
    return expand_dims(part_along(c.has(3) ? gather(c[input], c[3]) : c[input], 2, 0, half),
                       is_joined ? 2 : 1);
  };
  const Output cosines = table(1), sines = table(2), turning = part_along(x, 3, 0, width);
  const auto member = [&](int64_t which) {
    return interleaves ? strided_slice(turning, {{}, {}, {}, {.begin = which, .stride = 2}})
                       : part_along(turning, 3, half * which, half * (which + 1));
  };
  const Output first = member(0), second = member(1);
  const Outputs pair{first * cosines - second * sines, first * sines + second * cosines};
  Output turned = interleaves ? reshape(stack(pair, -1), sizes_of(turning)) : concat(pair, -1);
  if (given > 0) turned = concat({turned, part_along(x, 3, width, size_at(x, 3))}, -1);
  return is_joined ? joined_heads(turned) : turned;
}

}  // namespace

Family attention_lowerings() { return {{"Attention", attend}, {"RotaryEmbedding", rotate}}; }

}  // namespace gradweave::onnx
