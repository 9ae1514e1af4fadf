// Element-wise functions of one operand. Those whose derivative follows from their result have an op for it,
// which takes that result y and its gradient dy.
#include <numbers>

#include "families/elementwise.h"
#include "ops/identity.h"

namespace gradweave {
namespace {

Output through_result(Context c) {
  return make(std::string(c.node.type()) + "Grad", {c.output(), c.gradient()});
}

/// Each of these ops is dy f(y), so it is its own derivative with respect to dy. `slope` gives f'(y).
template <Output (*slope)(const Output& y)>
Output second_derivative(Context c) {
  if (c.wanted == 1) return make(c.node.type(), {c.input(0), c.gradient()});
  return c.gradient() * c.input(1) * slope(c.input(0));
}

Output sqrt_slope(const Output& y) { return -0.5 / square(y); }
Output rsqrt_slope(const Output& y) { return -1.5 * square(y); }
Output minus_twice(const Output& y) { return -2 * y; }
Output sigmoid_slope(const Output& y) { return 1 - 2 * y; }

Output erf_gradient(Context c) {
  return c.gradient() * (2 * std::numbers::inv_sqrtpi * exp(-square(c.input(0))));
}

}  // namespace

Family function_ops() {
  static constexpr OpDef ops[] = {
      elementwise("Neg", "T:number", [](Context c) { return -c.gradient(); }),
      elementwise("Abs", "T:number", [](Context c) { return c.gradient() * sign(c.input(0)); }),
      elementwise("Square", "T:number", [](Context c) { return c.gradient() * (2 * c.input(0)); }),
      elementwise("Sign", "T:number", not_differentiable),
      elementwise("Floor", "T:float", not_differentiable),
      elementwise("Ceil", "T:float", not_differentiable),
      elementwise("Round", "T:float", not_differentiable),
      elementwise("Exp", "T:float", [](Context c) { return c.gradient() * c.output(); }),
      elementwise("Log", "T:float", [](Context c) { return c.gradient() / c.input(0); }),
      elementwise("Log1p", "T:float", [](Context c) { return c.gradient() / (1 + c.input(0)); }),
      elementwise("Sin", "T:float", [](Context c) { return c.gradient() * cos(c.input(0)); }),
      elementwise("Cos", "T:float", [](Context c) { return -(c.gradient() * sin(c.input(0))); }),
      elementwise("Erf", "T:float", erf_gradient),
      elementwise("Erfc", "T:float", [](Context c) { return -erf_gradient(c); }),
      elementwise("Sqrt", "T:float", through_result),
      elementwise("Rsqrt", "T:float", through_result),
      elementwise("Reciprocal", "T:float", through_result),
      elementwise("Tanh", "T:float", through_result),
      elementwise("Sigmoid", "T:float", through_result),
      elementwise("SqrtGrad", "T:float, T", second_derivative<sqrt_slope>),
      elementwise("RsqrtGrad", "T:float, T", second_derivative<rsqrt_slope>),
      elementwise("ReciprocalGrad", "T:float, T", second_derivative<minus_twice>),
      elementwise("TanhGrad", "T:float, T", second_derivative<minus_twice>),
      elementwise("SigmoidGrad", "T:float, T", second_derivative<sigmoid_slope>),
  };
  return ops;
}

Output negative(const Output& x, std::string_view name) { return make("Neg", {x}, {}, name); }
Output abs(const Output& x, std::string_view name) { return make("Abs", {x}, {}, name); }
Output sign(const Output& x, std::string_view name) { return make("Sign", {x}, {}, name); }
Output floor(const Output& x, std::string_view name) { return make("Floor", {x}, {}, name); }
Output ceil(const Output& x, std::string_view name) { return make("Ceil", {x}, {}, name); }
Output round(const Output& x, std::string_view name) { return make("Round", {x}, {}, name); }
Output square(const Output& x, std::string_view name) { return make("Square", {x}, {}, name); }
Output sqrt(const Output& x, std::string_view name) { return make("Sqrt", {x}, {}, name); }
Output rsqrt(const Output& x, std::string_view name) { return make("Rsqrt", {x}, {}, name); }
Output reciprocal(const Output& x, std::string_view name) { return make("Reciprocal", {x}, {}, name); }
Output exp(const Output& x, std::string_view name) { return make("Exp", {x}, {}, name); }
Output log1p(const Output& x, std::string_view name) { return make("Log1p", {x}, {}, name); }
Output sin(const Output& x, std::string_view name) { return make("Sin", {x}, {}, name); }
Output cos(const Output& x, std::string_view name) { return make("Cos", {x}, {}, name); }
Output erf(const Output& x, std::string_view name) { return make("Erf", {x}, {}, name); }
Output tanh(const Output& x, std::string_view name) { return make("Tanh", {x}, {}, name); }
Output sigmoid(const Output& x, std::string_view name) { return make("Sigmoid", {x}, {}, name); }

Output log(const Output& x, std::string_view name) {
  return is_op(x.node(), {"Softmax"}) && x.node().op().gradient == builtin_op("Softmax").gradient
             ? log_softmax(x.node().input(0), name)
             : make("Log", {x}, {}, name);
}

}  // namespace gradweave
