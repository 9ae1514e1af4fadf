// The two ops behind the softmax losses.
#include "compute/softmax.h"
#include "families/families.h"
#include "families/nn/softmax.h"
#include "support/shape_rules.h"

namespace gradweave {
namespace {

/// Both cross-entropies give each row's loss, and its derivative: the probabilities less the labels.
Infos infer_cross_entropy(const OpContext& context) {
  const Shape logits =
      merged(with_rank(context.shape(0), 2, "the logits"), context.shape(1), "logits and labels");
  return {{context.dtype(0), {logits[0]}}, {context.dtype(0), logits}};
}

Infos infer_sparse_cross_entropy(const OpContext& context) {
  const Shape logits = with_rank(context.shape(0), 2, "the logits");
  const Shape& labels = context.shape(1);
  if (!labels.is_compatible_with({logits[0]})) {
    fail("the logits {} need one class number for each row, not labels of shape {}", logits, labels);
  }
  const int64_t rows = better_known(logits[0], labels[0]);
  return {{context.dtype(0), {rows}}, {context.dtype(0), {rows, logits[1]}}};
}

Output cross_entropy_gradient(Context c) {
  std::vector<Output> terms;
  if (c.gradient(0)) {
    terms.push_back(expand_dims(c.gradient(0), -1) *
                    (c.wanted == 0 ? c.output(1) : -log_softmax(c.input(0))));
  }
  if (c.gradient(1)) {
    terms.push_back(c.wanted == 0 ? through_softmax(softmax(c.input(0)), c.gradient(1)) : -c.gradient(1));
  }
  return terms.size() == 1 ? terms[0] : add_n(terms);
}

}  // namespace

Family cross_entropy_ops() {
  static constexpr OpDef ops[] = {
      {.type = "SoftmaxCrossEntropyWithLogits",
       .inputs = "T:float, T",
       .infer = infer_cross_entropy,
       .prepare = prepare_cross_entropy,
       .gradient = cross_entropy_gradient},
      {.type = "SparseSoftmaxCrossEntropyWithLogits",
       .inputs = "T:float, Tlabels:index",
       .infer = infer_sparse_cross_entropy,
       .prepare = prepare_sparse_cross_entropy,
       .gradient = cross_entropy_gradient,
       .can_fail = true},
  };
  return ops;
}

}  // namespace gradweave
