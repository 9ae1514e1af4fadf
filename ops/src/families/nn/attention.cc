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

}  // namespace gradweave
