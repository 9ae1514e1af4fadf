// Losses over classes, which lie along axis 1.
#include "graph/onnx/lowerings/families.h"

namespace gradweave::onnx {
namespace {

Output negative_likelihood(Call& c, const Output& logs) {
  Output labels = cast(c[1], DType::int64), weights = fill(c.graph, sizes_of(labels), 1, logs.dtype()),
         counts;
  if (c.has_attr("ignore_index")) {
    counts = not_equal(labels, c.attr<int64_t>("ignore_index"));
    labels = select(counts, labels, 0);
  }
  if (c.has(2)) weights = gather(c[2], labels);
  Output losses = -squeeze(gather_elements(logs, expand_dims(labels, 1), 1), 1) * weights;
  if (counts) {
    losses = select(counts, losses, 0);
    weights = select(counts, weights, 0);
  }
  const std::string reduction = c.choice("reduction", {"mean", "sum", "none"});
  return reduction == "none"  ? losses
         : reduction == "sum" ? reduce_sum(losses)
                              : reduce_sum(losses) / reduce_sum(weights);
}

Results cross_entropy(Call& c) {
  const Output logs = move_axis(log_softmax(move_axis(c[0], 1, -1)), -1, 1);
  return Outputs{negative_likelihood(c, logs), logs};
}

}  // namespace

Family loss_lowerings() {
  return {{"NegativeLogLikelihoodLoss", [](Call& c) -> Results { return negative_likelihood(c, c[0]); }},
          {"SoftmaxCrossEntropyLoss", cross_entropy}};
}

}  // namespace gradweave::onnx
