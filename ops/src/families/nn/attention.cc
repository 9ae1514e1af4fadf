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
    // Finite, so that a query which sees no key gets a plain mean and no NaN.
    if (visible) scores = scores + select(visible, Operand(0).like(q), -1e30);
    return matmul(softmax(scores), v);
  });
}

}  // namespace gradweave
