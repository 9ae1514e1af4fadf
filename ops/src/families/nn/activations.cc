// Biases and activations. tanh and sigmoid are among the functions of math/.
#include <numbers>

#include "compute/reduction.h"
#include "families/axes.h"
#include "families/elementwise.h"
#include "support/window.h"

namespace gradweave {
namespace {

Attrs slope_of(const Node& node) {
  return node.attrs().contains("alpha") ? Attrs{{"alpha", node.attrs().get<double>("alpha")}} : Attrs();
}

Output gradient_from(Context c, const Output& gate) {
  return make(std::string(c.node.type()) + "Grad", {c.gradient(), gate}, slope_of(c.node));
}
Output from_output(Context c) { return gradient_from(c, c.output()); }
Output from_input(Context c) { return gradient_from(c, c.input(0)); }

/// For ops of (dy, x) that are dy times a step function of x.
Output through_gate(Context c) {
  return c.wanted == 0 ? make(c.node.type(), {c.gradient(), c.input(1)}, slope_of(c.node)) : Output();
}

/// EluGrad is dy (y + 1) where y is negative.
Output elu_second_derivative(Context c) {
  return c.wanted == 0 ? through_gate(c) : select(less(c.input(1), 0), c.gradient() * c.input(0), 0);
}

/// SoftplusGrad is dy sigmoid(x).
Output softplus_second_derivative(Context c) {
  if (c.wanted == 0) return through_gate(c);
  return make("SigmoidGrad", {sigmoid(c.input(1)), c.gradient() * c.input(0)});
}

Infos infer_bias_add(const OpContext& context) {
  require_channels_last(context.attrs);
  require_least_rank(context.shape(0), 1, "the input");
  const int64_t length = with_rank(context.shape(1), 1, "the bias")[0];
  if (differ(context.shape(0)[-1], length)) {
    fail("the bias {} does not fit the last axis of {}; give it one number for each place of that axis",
         context.shape(1), context.shape(0));
  }
  const Shape& shape = context.shape(0);
  return {{context.dtype(0), with_dim(shape, shape.rank() - 1, better_known(shape[-1], length))}};
}

}  // namespace

Family activation_ops() {
  static constexpr OpDef ops[] = {
      elementwise("Relu", "T:number", from_output),
      elementwise("Relu6", "T:float", from_output),
      elementwise("Elu", "T:float", from_output),
      elementwise("LeakyRelu", "T:float", from_input),
      elementwise("Softplus", "T:float", from_input),
      elementwise("ReluGrad", "T:float, T", through_gate),
      elementwise("Relu6Grad", "T:float, T", through_gate),
      elementwise("LeakyReluGrad", "T:float, T", through_gate),
      elementwise("EluGrad", "T:float, T", elu_second_derivative),
      elementwise("SoftplusGrad", "T:float, T", softplus_second_derivative),
      {.type = "BiasAdd",
       .inputs = "T:number, T",
       .infer = infer_bias_add,
       .prepare = prepare_map,
       .gradient =
           [](Context c) {
             if (c.wanted == 0) return c.gradient();
             return c.input(0).shape().rank() == 1 ? c.gradient() : make("BiasAddGrad", {c.gradient()});
           }},
      {.type = "BiasAddGrad",
       .inputs = "T:float",
       .infer = [](const OpContext& context) -> Infos {
         require_channels_last(context.attrs);
         require_least_rank(context.shape(0), 1, "the input");
         return {{context.dtype(0), {context.shape(0)[-1]}}};
       },
       .prepare =
           [](const OpContext& context) {
             return reduction_kernel("Sum", context.inputs[0], first_axes(context.shape(0).rank() - 1));
           },
       .gradient = [](Context c) { return broadcast_to(c.gradient(), shape_of(c.input(0))); }},
  };
  return ops;
}

Output bias_add(const Output& x, const Output& bias, std::string_view name) {
  // TensorFlow's BiasAdd takes no vector.
  if (x.shape().rank() == 1 && x.shape().is_compatible_with(bias.shape())) return add(x, bias, name);
  return make("BiasAdd", {x, bias}, {}, name);
}

Output relu(const Output& x, std::string_view name) { return make("Relu", {x}, {}, name); }
Output relu6(const Output& x, std::string_view name) { return make("Relu6", {x}, {}, name); }
Output elu(const Output& x, std::string_view name) { return make("Elu", {x}, {}, name); }
Output softplus(const Output& x, std::string_view name) { return make("Softplus", {x}, {}, name); }

Output leaky_relu(const Output& x, double slope, std::string_view name) {
  // Files hold attributes as float32, and a graph computes the same after it is exported.
  return make("LeakyRelu", {x}, {{"alpha", double{static_cast<float>(slope)}}}, name);
}

Output gelu(const Output& x, std::string_view name) {
  return compose(x.graph(), name, "gelu",
                 [&] { return x * (0.5 * erf(x * (std::numbers::sqrt2 / 2)) + 0.5); });
}

Output silu(const Output& x, std::string_view name) {
  return compose(x.graph(), name, "silu", [&] { return x * sigmoid(x); });
}

}  // namespace gradweave
