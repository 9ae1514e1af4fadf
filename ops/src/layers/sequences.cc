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

}  // namespace gradweave
