// The losses of losses.h, composed of other ops.
#include "families/axes.h"

namespace gradweave {
namespace {

/// `targets`, which must have the predictions' shape. Where that is open until a run, AddN checks it then: it
/// does not broadcast, as the ops of the loss would.
Output fitting(const Output& targets, const Output& predictions, std::string_view function) {
  merged(predictions.shape(), targets.shape(), fmt::format("the predictions and targets of {}", function));
  if (predictions.shape().is_known() && targets.shape().is_known()) return targets;
  return add_n({zeros_like(predictions), targets}, "same_shape");
}

/// Applies a cross-entropy op, which takes a matrix, to logits of any rank.
Output by_rows(std::string_view type, const Output& logits, const Output& labels, bool is_sparse) {
  const Output rows = reshape(logits, {-1, dim(logits, -1)});
  const Output losses =
      make(type, {rows, is_sparse ? reshape(labels, {-1}) : reshape(labels, shape_of(rows))});
  return reshape(losses, strided_slice(shape_of(logits), {{.end = -1}}));
}

}  // namespace

Output softmax_cross_entropy(const Output& logits, const Output& labels, std::string_view name) {
  constexpr std::string_view type = "SoftmaxCrossEntropyWithLogits";
  constexpr std::string_view function = "softmax_cross_entropy";
  if (logits.shape().rank() == 2) return make(type, {logits, labels}, {}, name);
  require_least_rank(logits.shape(), 1, "softmax_cross_entropy: the logits");
  return compose(logits.graph(), name, function,
                 [&] { return by_rows(type, logits, fitting(labels, logits, function), false); });
}

Output sparse_softmax_cross_entropy(const Output& logits, const Output& labels, std::string_view name) {
  constexpr std::string_view type = "SparseSoftmaxCrossEntropyWithLogits";
  constexpr std::string_view function = "sparse_softmax_cross_entropy";
  if (is_floating(labels.dtype())) {
    fail(
        "{}: the labels must be int32 or int64, not {}; cast class numbers, or take softmax_cross_entropy "
        "for one-hot labels",
        function, labels.dtype());
  }
  const Output numbers = labels.dtype() == DType::uint8 ? cast(labels, DType::int32) : labels;
  const Shape& shape = logits.shape();
  if (shape.rank() == 2) return make(type, {logits, numbers}, {}, name);
  require_least_rank(shape, 1, "sparse_softmax_cross_entropy: the logits");
  if (!labels.shape().is_compatible_with(without_axis(shape, shape.rank() - 1))) {
    fail("{}: the logits {} need one class number for each row, not labels of shape {}", function, shape,
         labels.shape());
  }
  return compose(logits.graph(), name, function, [&] {
    const Output one_for_each_row =
        fill(logits.graph(), strided_slice(shape_of(logits), {{.end = -1}}), 0, numbers.dtype());
    return by_rows(type, logits, fitting(numbers, one_for_each_row, function), true);
  });
}

/// -log(sigmoid(z)) is softplus(-z), and -log(1 - sigmoid(z)) is softplus(z).
Output sigmoid_cross_entropy(const Output& logits, const Output& labels, std::string_view name) {
  constexpr std::string_view function = "sigmoid_cross_entropy";
  return compose(logits.graph(), name, function, [&] {
    const Output y = fitting(labels, logits, function);
    const Output against = (1 - y) * softplus(logits);
    return against + y * softplus(-logits);
  });
}

Output mean_squared_error(const Output& predictions, const Output& targets, std::string_view name) {
  constexpr std::string_view function = "mean_squared_error";
  return compose(predictions.graph(), name, function, [&] {
    return reduce_mean(squared_difference(predictions, fitting(targets, predictions, function)));
  });
}

Output huber_loss(const Output& predictions, const Output& targets, double delta, std::string_view name) {
  constexpr std::string_view function = "huber_loss";
  if (!(delta > 0)) fail("huber_loss: delta must be positive, not {}", delta);
  return compose(predictions.graph(), name, function, [&] {
    const Output error = predictions - fitting(targets, predictions, function);
    const Output clipped = clip_by_value(error, -delta, delta);
    return reduce_mean(clipped * (error - 0.5 * clipped));
  });
}

}  // namespace gradweave
