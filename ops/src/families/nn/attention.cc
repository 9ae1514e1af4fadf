#include <cmath>

#include "support/compose.h"

namespace gradweave {

Output attention(const Output& q, const Output& k, const Output& v, const AttentionOptions& options,
                 std::string_view name) {
  const Graph graph = q.graph();
  return compose(graph, name, "attention", [&] {
    const Output scale = rsqrt(cast(dim(q, -1), q.dtype()));
    Output scores = matmul(q, k, {.transpose_b = true}) * scale;
    Output visible = options.mask;
    if (options.causal) {
      const Output queries = expand_dims(range(graph, 0, dim(q, -2)), -1);
      const Output earlier = less_equal(range(graph, 0, dim(k, -2)), queries);
      visible = visible ? logical_and(visible, earlier) : earlier;
    }
    // Finite, so that a query which sees no key gets no NaN.
    if (visible) scores = scores + select(visible, Operand(0).like(q), -1e30);
    Output mixed = matmul(softmax(scores), v);
    if (!options.mask) return mixed;
    // The softmax of such a query is even over the keys that it must not see.
    const Output sees_any =
        visible.shape().rank() == 0 ? visible : reduce_any(visible, -1, {.keep_dims = true});
    return select(sees_any, mixed, 0);
  });
}

Output rotary_positions(const Output& x, const Operand& first, RotaryOptions options, std::string_view name) {
  const int64_t width = x.shape().rank() < 2 ? any : x.shape()[-1], half = width / 2;
  if (!is_floating(x.dtype()) || width < 2 || width % 2 != 0) {
    fail("rotary_positions needs reals of shape [..., places, width] with a known, even width, not {} {}",
         x.dtype(), x.shape());
  }
  if (!(options.max_wavelength > 0))
    fail("rotary_positions: max_wavelength must be positive, not {}", options.max_wavelength);
  const Graph graph = x.graph();
  return compose(graph, name, "rotary_positions", [&] {
    const Output start = first.in(graph, DType::int32);
    if (start.shape().rank() > 0)
      fail("rotary_positions: the first place must be a scalar, not of shape {}", start.shape());
    // (a, b) becomes (a, b) cos + (-b, a) sin. The first half's angles are negated, which gives that sign.
    std::vector<double> rates(width);
    for (int64_t pair = 0; pair < half; ++pair) {
      rates[half + pair] = std::pow(options.max_wavelength, -static_cast<double>(pair) / half);
      rates[pair] = -rates[half + pair];
    }
    const Output places = cast(range(graph, 0, dim(x, -2)), x.dtype()) + cast(start, x.dtype());
    const Output angles =
        expand_dims(places, 1) * constant(graph, Tensor::of({width}, rates).cast(x.dtype()));
    const std::vector<Output> halves = split(x, 2, -1);
    const Output straight = x * cos(angles);
    return straight + concat({halves[1], halves[0]}, -1) * sin(angles);
  });
}

}  // namespace gradweave
