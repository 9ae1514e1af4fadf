// Activations, softmax and dropout.
#include <cmath>
#include <numbers>

#include "graph/onnx/lowerings/families.h"

namespace gradweave::onnx {
namespace {

Output hard_sigmoid(const Output& x, double slope, double offset) {
  return minimum(maximum(x * slope + offset, 0), 1);
}
Output scaled_elu(const Output& x, double alpha) {
  return alpha == 1 ? elu(x) : select(greater(x, 0), x, alpha * elu(x));
}

/// Before opset 7, a vector has one slope for each channel.
Results leak_by_weight(Call& c) {
  const Output x = c[0],
               slope = c.opset < 7 && rank_of(c[1]) == 1 ? with_trailing_axes(c[1], rank_of(x) - 2) : c[1];
  return select(less(x, 0), x * slope, x);
}

Results clip(Call& c) {
  const auto bound = [&](std::string_view name, size_t input) {
    return c.has_attr(name) ? Operand(c.attr<double>(name)).like(c[0])
           : c.has(input)   ? as_scalar(c[input])
                            : Output();
  };
  const Output low = bound("min", 1), high = bound("max", 2);
  if (low && high && known_number(low) == 0 && known_number(high) == 6 && is_floating(low.dtype()))
    return relu6(c[0]);
  const Output raised = low ? maximum(c[0], low) : c[0];
  return high ? minimum(raised, high) : raised;
}

Results gaussian_unit(Call& c) {
  const Output x = c[0];
  if (c.choice("approximate", {"none", "tanh"}) == "none") return gelu(x);
  return x * (0.5 * tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * (square(x) * x))) + 0.5);
}

Results shrink(Call& c) {
  const Output x = c[0];
  const double bias = c.real("bias", 0), threshold = c.real("lambd", 0.5);
  return select(less(x, -threshold), x + bias, select(greater(x, threshold), x - bias, 0));
}

/// Before opset 13, the axis stands for all from there on.
template <Output (*along_last)(const Output&, std::string_view)>
Results along_axis(Call& c) {
  const Output x = c[0];
  const int64_t axis = c.integer("axis", c.opset < 13 ? 1 : -1);
  if (axis == -1 || axis == rank_of(x) - 1) return along_last(x, {});
  if (c.opset >= 13) return move_axis(along_last(move_axis(x, axis, -1), {}), -1, axis);
  const int first = axis_in(axis, rank_of(x));
  return reshape(
      along_last(shaped(x, dims_of(x, 0, first) + Outputs{product_of(c.graph, dims_of(x, first))}), {}),
      sizes_of(x));
}

Output hard_maximum(const Output& x, std::string_view /*name*/) {
  return one_hot(argmax(x), dim(x, -1), x.dtype());
}

Results drop_out(Call& c) {
  c.ignore({"ratio", "seed"});
  const Output x = c[0];
  if (!c.has(2) || known_number(c[2]) == 0)
    return Outputs{x, fill(c.graph, sizes_of(x), true, DType::boolean)};
  const Output rate =
      select(as_scalar(c[2]), c.has(1) ? as_number(c[1], x.dtype()) : Operand(0.5).like(x), 0);
  const Output kept = greater_equal(random_uniform(c.graph, sizes_of(x), {.dtype = x.dtype()}), rate);
  return Outputs{x * select(kept, 1 / (1 - rate), 0), kept};
}

}  // namespace

Family activation_lowerings() {
  return {
      {"Relu", [](Call& c) -> Results { return is_floating(c[0].dtype()) ? relu(c[0]) : maximum(c[0], 0); }},
      {"LeakyRelu", [](Call& c) -> Results { return leaky_relu(c[0], c.real("alpha", 0.01)); }},
      {"PRelu", leak_by_weight},
      {"Elu", [](Call& c) -> Results { return scaled_elu(c[0], c.real("alpha", 1)); }},
      {"Selu",
       [](Call& c) -> Results {
         return c.real("gamma", 1.05070102214813232) * scaled_elu(c[0], c.real("alpha", 1.67326319217681885));
       }},
      {"Celu", [](Call& c) -> Results { return c.real("alpha", 1) * elu(c[0] / c.real("alpha", 1)); }},
      {"ThresholdedRelu",
       [](Call& c) -> Results { return select(greater(c[0], c.real("alpha", 1)), c[0], 0); }},
      {"HardSigmoid",
       [](Call& c) -> Results { return hard_sigmoid(c[0], c.real("alpha", 0.2), c.real("beta", 0.5)); }},
      {"HardSwish", [](Call& c) -> Results { return c[0] * hard_sigmoid(c[0], 1.0 / 6, 0.5); }},
      {"Swish", [](Call& c) -> Results { return c[0] * sigmoid(c[0] * c.real("alpha", 1)); }},
      {"Mish", [](Call& c) -> Results { return c[0] * tanh(softplus(c[0])); }},
      {"Softsign", [](Call& c) -> Results { return c[0] / (1 + abs(c[0])); }},
      {"Gelu", gaussian_unit},
      {"Clip", clip},
      {"Shrink", shrink},
      {"Softmax", along_axis<softmax>},
      {"LogSoftmax", along_axis<log_softmax>},
      {"Hardmax", along_axis<hard_maximum>},
      {"Dropout", drop_out},
  };
}

}  // namespace gradweave::onnx
