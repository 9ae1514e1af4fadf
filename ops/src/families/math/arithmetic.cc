// Element-wise ops with two or more operands.
#include "compute/isa.h"
#include "families/elementwise.h"

namespace gradweave {
namespace {

/// Sums `term`, the derivative for the wanted operand at the output's shape, back to that operand's.
Output for_wanted(Context c, const Output& term) { return unbroadcast(term, c.input(c.wanted)); }
Output other(Context c) { return c.input(1 - c.wanted); }

Output add_gradient(Context c) { return for_wanted(c, c.gradient()); }

Output subtract_gradient(Context c) {
  const Output sum = for_wanted(c, c.gradient());
  return c.wanted == 0 ? sum : -sum;
}

Output multiply_gradient(Context c) { return for_wanted(c, c.gradient() * other(c)); }

Output multiply_no_nan_gradient(Context c) {
  return for_wanted(c, c.wanted == 0 ? make("MulNoNan", {c.gradient(), c.input(1)})
                                     : make("MulNoNan", {c.input(0), c.gradient()}));
}

/// d(a / b) = da / b - (a / b) / b db
Output divide_gradient(Context c) {
  const auto over_b = [&](const Output& x) { return make(c.node.type(), {x, c.input(1)}); };
  return c.wanted == 0 ? for_wanted(c, over_b(c.gradient()))
                       : -for_wanted(c, c.gradient() * over_b(c.output()));
}

Output floor_mod_gradient(Context c) {
  return c.wanted == 0 ? for_wanted(c, c.gradient())
                       : -for_wanted(c, c.gradient() * floor_divide(c.input(0), c.input(1)));
}

/// d(a^b) = b a^(b - 1) da + a^b log(a) db, where log(a) counts as 0 unless a is positive.
Output pow_gradient(Context c) {
  const Output base = c.input(0);
  const Output exponent = c.input(1);
  if (c.wanted == 0) {
    return for_wanted(c, c.gradient() * make("MulNoNan", {pow(base, exponent - 1), exponent}));
  }
  return for_wanted(c, c.gradient() * c.output() * log(select(greater(base, 0), base, 1)));
}

Output extreme_gradient(Context c) {
  const Output first_wins = make(c.node.type() == "Maximum" ? "GreaterEqual" : "LessEqual", c.node.inputs());
  return for_wanted(
      c, c.wanted == 0 ? select(first_wins, c.gradient(), 0) : select(first_wins, 0, c.gradient()));
}

Output squared_difference_gradient(Context c) {
  return for_wanted(c, 2 * c.gradient() * (c.input(c.wanted) - other(c)));
}

Kernel prepare_division(const OpContext& context) {
  Kernel kernel = prepare_map(context);
  if (is_floating(context.dtype(1)) || context.outputs[0].shape.size() == 0) return kernel;
  kernel.run = [divide = std::move(kernel.run), count = context.shape(1).size(),
                size = element_size(context.dtype(1))](const Buffers& data) {
    for (int64_t index = 0; index < count; ++index) {
      const char* divisor = data.in<char>(1) + index * size;
      if (std::count(divisor, divisor + size, 0) == size)
        fail("integer division by zero at element {}; keep the divisor from 0, as with maximum", index);
    }
    divide(data);
  };
  return kernel;
}

constexpr OpDef division(std::string_view type, Output (*gradient)(Context)) {
  return {.type = type,
          .inputs = "T:number, T",
          .infer = infer_broadcast,
          .prepare = prepare_division,
          .gradient = gradient,
          .can_fail = true};
}

Infos infer_add_n(const OpContext& context) {
  Shape shape = context.shape(0);
  for (const TensorInfo& term : context.inputs) shape = merged(shape, term.shape, "the terms");
  return {{context.dtype(0), shape}};
}

Kernel prepare_add_n(const OpContext& context) {
  return {[add = kernel_table().find_map("AddV2", context.dtype(0)), count = context.shape(0).size(),
           size = element_size(context.dtype(0))](const Buffers& data) {
    parallel_ranges(count, elements_per_task / 4, [&](int64_t begin, int64_t end, int) {
      std::byte* sum = data.out<std::byte>() + begin * size;
      std::copy_n(data.in<std::byte>(0) + begin * size, (end - begin) * size, sum);
      for (size_t term = 1; term < data.inputs.size(); ++term) {
        const void* operands[] = {sum, data.in<std::byte>(term) + begin * size};
        add(operands, sum, end - begin, 0);
      }
    });
  }};
}

/// The axes over which each of two operands' gradients must be summed, from the operands' shapes.
Infos infer_broadcast_axes(const OpContext& context) {
  if (!context.integers(0) || !context.integers(1)) return Infos(2, {context.dtype(0), {any}});
  const int rank = broadcast(context.spelled_shape(0), context.spelled_shape(1)).rank();
  Infos outputs;
  for (size_t operand = 0; operand < 2; ++operand) {
    Dims dims = *context.integers(operand);
    dims.insert(dims.begin(), rank - dims.size(), 1);
    Dims axes;
    for (int axis = 0; axis < rank; ++axis) {
      if (dims[axis] == 1 && context.integers(0) != context.integers(1)) axes.push_back(axis);
    }
    outputs.push_back(known_integer_info(context.dtype(0), {axes.size()}, axes));
  }
  return outputs;
}

}  // namespace

Family arithmetic_ops() {
  static constexpr OpDef ops[] = {
      elementwise("Add", "T:number, T", add_gradient),
      elementwise("AddV2", "T:number, T", add_gradient),
      elementwise("Sub", "T:number, T", subtract_gradient),
      elementwise("Mul", "T:number, T", multiply_gradient),
      elementwise("MulNoNan", "T:float, T", multiply_no_nan_gradient),
      elementwise("RealDiv", "T:float, T", divide_gradient),
      elementwise("DivNoNan", "T:float, T", divide_gradient),
      elementwise("Pow", "T:float, T", pow_gradient),
      elementwise("Maximum", "T:number, T", extreme_gradient),
      elementwise("Minimum", "T:number, T", extreme_gradient),
      elementwise("SquaredDifference", "T:number, T", squared_difference_gradient),
      division("Div", divide_gradient),
      division("FloorDiv", not_differentiable),
      division("FloorMod", floor_mod_gradient),
      {.type = "AddN",
       .inputs = "T:number...",
       .infer = infer_add_n,
       .prepare = prepare_add_n,
       .gradient = pass_gradient},
      {.type = "BroadcastGradientArgs",
       .inputs = "const T:index, const T",
       .infer = infer_broadcast_axes,
       .gradient = not_differentiable},
  };
  return ops;
}

using Name = std::string_view;
Output add(const Operand& a, const Operand& b, Name name) {
  return make_binary("AddV2", a, b, name.empty() ? "add" : name);
}
Output subtract(const Operand& a, const Operand& b, Name name) { return make_binary("Sub", a, b, name); }
Output multiply(const Operand& a, const Operand& b, Name name) { return make_binary("Mul", a, b, name); }
Output divide(const Operand& a, const Operand& b, Name name) { return make_binary("RealDiv", a, b, name); }
Output divide_no_nan(const Operand& a, const Operand& b, Name name) {
  return make_binary("DivNoNan", a, b, name);
}
Output floor_divide(const Operand& a, const Operand& b, Name name) {
  return make_binary("FloorDiv", a, b, name);
}
Output floor_mod(const Operand& a, const Operand& b, Name name) {
  return make_binary("FloorMod", a, b, name);
}
Output pow(const Operand& base, const Operand& exponent, Name name) {
  return make_binary("Pow", base, exponent, name);
}
Output maximum(const Operand& a, const Operand& b, Name name) { return make_binary("Maximum", a, b, name); }
Output minimum(const Operand& a, const Operand& b, Name name) { return make_binary("Minimum", a, b, name); }
Output squared_difference(const Operand& a, const Operand& b, Name name) {
  return make_binary("SquaredDifference", a, b, name);
}
Output add_n(const std::vector<Output>& terms, Name name) { return make("AddN", terms, {}, name); }

Output clip_by_value(const Output& x, const Operand& low, const Operand& high, Name name) {
  return compose(x.graph(), name, "clip_by_value", [&] { return maximum(minimum(x, high), low); });
}

}  // namespace gradweave
