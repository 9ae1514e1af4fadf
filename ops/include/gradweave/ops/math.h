// Element-wise maths and products. Ops with several operands broadcast them as NumPy does.
#pragma once

#include <gradweave/core/sources.h>

namespace gradweave {

Output add(const Operand& a, const Operand& b, std::string_view name = {});
Output subtract(const Operand& a, const Operand& b, std::string_view name = {});
Output multiply(const Operand& a, const Operand& b, std::string_view name = {});
/// For reals; integers have `floor_divide`.
Output divide(const Operand& a, const Operand& b, std::string_view name = {});
/// 0 where `b` is 0.
Output divide_no_nan(const Operand& a, const Operand& b, std::string_view name = {});
/// These round down, as Python does. An integer division by zero is an error.
Output floor_divide(const Operand& a, const Operand& b, std::string_view name = {});
Output floor_mod(const Operand& a, const Operand& b, std::string_view name = {});
Output pow(const Operand& base, const Operand& exponent, std::string_view name = {});
/// NaN if either is. In a tie, `a` gets the gradient.
Output maximum(const Operand& a, const Operand& b, std::string_view name = {});
Output minimum(const Operand& a, const Operand& b, std::string_view name = {});
Output squared_difference(const Operand& a, const Operand& b, std::string_view name = {});
Output clip_by_value(const Output& x, const Operand& low, const Operand& high, std::string_view name = {});
/// The sum of tensors of one shape.
Output add_n(const std::vector<Output>& terms, std::string_view name = {});

Output negative(const Output& x, std::string_view name = {});
Output abs(const Output& x, std::string_view name = {});
Output sign(const Output& x, std::string_view name = {});
Output floor(const Output& x, std::string_view name = {});
Output ceil(const Output& x, std::string_view name = {});
/// Halves go to the even neighbour.
Output round(const Output& x, std::string_view name = {});
Output square(const Output& x, std::string_view name = {});
Output sqrt(const Output& x, std::string_view name = {});
Output rsqrt(const Output& x, std::string_view name = {});
Output reciprocal(const Output& x, std::string_view name = {});
Output exp(const Output& x, std::string_view name = {});
/// `log(softmax(z))` builds `log_softmax(z)`, which stays finite where the literal form would not.
Output log(const Output& x, std::string_view name = {});
Output log1p(const Output& x, std::string_view name = {});
Output sin(const Output& x, std::string_view name = {});
Output cos(const Output& x, std::string_view name = {});
Output erf(const Output& x, std::string_view name = {});

Output equal(const Operand& a, const Operand& b, std::string_view name = {});
Output not_equal(const Operand& a, const Operand& b, std::string_view name = {});
Output less(const Operand& a, const Operand& b, std::string_view name = {});
Output less_equal(const Operand& a, const Operand& b, std::string_view name = {});
Output greater(const Operand& a, const Operand& b, std::string_view name = {});
Output greater_equal(const Operand& a, const Operand& b, std::string_view name = {});
Output logical_and(const Operand& a, const Operand& b, std::string_view name = {});
Output logical_or(const Operand& a, const Operand& b, std::string_view name = {});
Output logical_not(const Output& x, std::string_view name = {});
Output is_finite(const Output& x, std::string_view name = {});
/// `a` where the condition holds, else `b`. Two plain numbers give float32.
Output select(const Output& condition, const Operand& a, const Operand& b, std::string_view name = {});

/// Reals become integers by rounding towards zero. Gives `x` itself if it has the type and needs no name.
Output cast(const Output& x, DType dtype, std::string_view name = {});
/// `x`, treated as a constant by `gradients`.
Output stop_gradient(const Output& x, std::string_view name = {});
/// `x`. A run in which it holds NaN or Inf fails with `message`, before anything is written.
Output check_numerics(const Output& x, std::string_view message, std::string_view name = {});

struct MatMulOptions {
  bool transpose_a = false;
  bool transpose_b = false;
};

/// The matrix product over the last two axes. Further axes are batches, and broadcast.
Output matmul(const Output& a, const Output& b, MatMulOptions options = {}, std::string_view name = {});

inline Output operator+(const Operand& a, const Operand& b) { return add(a, b); }
inline Output operator-(const Operand& a, const Operand& b) { return subtract(a, b); }
inline Output operator*(const Operand& a, const Operand& b) { return multiply(a, b); }
inline Output operator/(const Operand& a, const Operand& b) { return divide(a, b); }
inline Output operator-(const Output& x) { return negative(x); }

}  // namespace gradweave
