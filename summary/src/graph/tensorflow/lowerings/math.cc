// Element-wise ops and products.
#include "graph/tensorflow/lowerings/lowerings.h"

namespace gradweave::tf {
namespace {

using C = const Call&;

/// By squaring. Beyond six bits, only 0, 1 and -1 have powers that fit.
Outputs integer_power(C c) {
  const Scope after =
      after_asserting(reduce_all(greater_equal(c[1], 0)), "an integer has no negative powers");
  Output exponent = select(less(c[1], 64), c[1], floor_mod(c[1], 2) + 62), base = c[0],
         power = ones_like(base);
  for (int bit = 0; bit < 6; ++bit, base = base * base, exponent = floor_divide(exponent, 2))
    power = select(equal(floor_mod(exponent, 2), 1), power * base, power);
  return {power};
}

Outputs integer_product(C c) {
  const auto flips = [&](const char* plain, const char* batched) {
    return c.attrs.get(c.type == "MatMul" ? plain : batched, false);
  };
  const DType dtype = c.attrs.get("Tout", c[0].dtype());
  return {product(cast(c[0], dtype), cast(c[1], dtype),
                  {flips("transpose_a", "adj_x"), flips("transpose_b", "adj_y")})};
}

Output truncated_quotient(C c) {
  if (!is_floating(c[0].dtype())) return op("Div", {c[0], c[1]});
  const Output quotient = c[0] / c[1];
  return sign(quotient) * floor(abs(quotient));
}

/// It has the sign of the dividend.
Outputs truncated_remainder(C c) { return {sign(c[0]) * floor_mod(abs(c[0]), abs(c[1]))}; }

/// `Xlogy` and `Xdivy` are 0 where x is, and so are their gradients.
Outputs unless_zero(C c) {
  const Output is_zero = equal(c[0], 0), y = select(is_zero, 1, c[1]);
  return {select(is_zero, 0, c.type == "Xlogy" ? c[0] * log(y) : c[0] / y)};
}

/// Of quint8, whose constants are imported as uint8.
Outputs dequantize(C c) {
  if (c[0].dtype() != DType::uint8 || c.integer("axis", -1) != -1 ||
      c.attrs.get("dtype", DType::float32) != DType::float32)
    fail("gradweave dequantizes only quint8 with one range, to float32");
  const auto mode = c.attrs.get<std::string>("mode", "MIN_COMBINED");
  const Output steps = cast(c[0], DType::float32), low = as_scalar(c[1]), high = as_scalar(c[2]);
  if (mode == "SCALED") return {steps * (high / 255)};
  const Output step = (high - low) / 255;
  if (mode != "MIN_FIRST") return {steps * step + low};
  const Output count = divide_no_nan(low, step);
  return {steps * step + select(equal(step, 0), low, sign(count) * floor(abs(count) + 0.5) * step)};
}

/// Across the channels, with a window of zeros at both ends.
Outputs normalize_locally(C c) {
  const int64_t radius =
      checked_few("depth_radius", checked_count("depth_radius", c.integer("depth_radius", 5), 0));
  const Output squares = pad(square(c[0]), {{}, {}, {}, {radius, radius}});
  Outputs terms;
  for (int64_t shift = 0; shift <= 2 * radius; ++shift)
    terms.push_back(slice(squares, {0, 0, 0, shift}, {-1, -1, -1, dim(c[0], 3)}));
  return {c[0] * pow(add_n(terms) * c.attrs.get("alpha", 1.0) + c.attrs.get("bias", 1.0),
                     -c.attrs.get("beta", 0.5))};
}

}  // namespace

Family math_lowerings() {
  return {
      {"Pow", integer_power},
      {"MatMul", integer_product},
      {"BatchMatMulV2", integer_product},
      {"Einsum",
       [](C c) -> Outputs { return {einstein_sum(c.attrs.get<std::string>("equation"), c.inputs)}; }},
      {"Dequantize", dequantize},
      {"LRN", normalize_locally},
      {"Mod", truncated_remainder},
      {"TruncateMod", truncated_remainder},
      {"TruncateDiv", [](C c) -> Outputs { return {truncated_quotient(c)}; }},
      {"ClipByValue", [](C c) -> Outputs { return {clip_by_value(c[0], c[1], c[2])}; }},
      // This form keeps its precision near 0.
      {"Expm1", [](C c) -> Outputs { return {tanh(c[0] / 2) * (exp(c[0]) + 1)}; }},
      {"IsNan", [](C c) -> Outputs { return {not_equal(c[0], c[0])}; }},
      {"IsInf", [](C c) -> Outputs { return {equal(abs(c[0]), infinity)}; }},
      {"Softsign", [](C c) -> Outputs { return {c[0] / (1 + abs(c[0]))}; }},
      {"Selu",
       [](C c) -> Outputs {
         return {select(greater(c[0], 0), c[0] * 1.0507009873554805, elu(c[0]) * 1.7580993408473768)};
       }},
      {"Xlogy", unless_zero},
      {"Xdivy", unless_zero},
  };
}

}  // namespace gradweave::tf
