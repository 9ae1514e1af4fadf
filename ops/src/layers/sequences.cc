// The layers for [batch, steps, features].
#include <gradweave/ops.h>
#include <gradweave/ops/layers.h>

#include "layers/layer_checks.h"

namespace gradweave {

LSTM::LSTM(int64_t units, LSTMOptions options, std::string_view name)
    : Layer("lstm", name), units_(positive(units, "LSTM", "units")), options_(std::move(options)) {}

// The gates lie side by side in the order input, forget, candidate, output:
//   cell = sigmoid(forget) * cell + sigmoid(input) * tanh(candidate);  hidden = sigmoid(output) * tanh(cell)
Output LSTM::apply(const Output& x) const {
  require_input(x.shape().rank() == 3 && x.shape()[1] > 0, x,
                "a shape [batch, steps, features] with a known number of steps");
  const int64_t steps = x.shape()[1], features = feature_count(x), width = 4 * units_;
  // A forget gate that starts open lets gradients reach the early steps.
  std::vector<float> initial_bias(width);
  std::fill_n(initial_bias.begin() + units_, units_, 1);
  const Variable kernel = weight("kernel", {features, width}, options_.initializer);
  const Variable recurrent = weight("recurrent_kernel", {units_, width}, options_.initializer);
  const Variable bias = weight("bias", {width}, init::values(Tensor::of({width}, initial_bias)));

  // The inputs' share of all steps is one product.
  const Output projected = bias_add(matmul(reshape(x, {-1, features}), kernel), bias);
  Output hidden, cell;
  std::vector<Output> outputs;
  for (const Output& from_input : unstack(reshape(projected, {-1, steps, width}), 1)) {
    const Scope scope = x.graph().scope("step");
    const std::vector<Output> gates =
        split(hidden ? from_input + matmul(hidden, recurrent) : from_input, 4, 1);
    const Output added = sigmoid(gates[0]) * tanh(gates[2]);
    cell = cell ? sigmoid(gates[1]) * cell + added : added;
    hidden = outputs.emplace_back(sigmoid(gates[3]) * tanh(cell));
  }
  return options_.return_sequences ? stack(outputs, 1) : hidden;
}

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
