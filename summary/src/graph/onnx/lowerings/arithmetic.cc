// Element-wise arithmetic, comparisons and casts.
#include "graph/onnx/dtypes.h"
#include "graph/onnx/lowerings/families.h"

namespace gradweave::onnx {
namespace {

/// Our op of the same name.
Results same_op(Call& c) { return op(c.type, c.all()); }

Output folded(Call& c, Output (*combine)(const Operand&, const Operand&, std::string_view)) {
  Output result = c[0];
  for (const Output& next : c.all(1)) result = combine(result, next, {});
  return result;
}

Results power(Call& c) {
  const Output base = c[0], exponent = c[1];
  if (exponent.shape().rank() <= base.shape().rank() || exponent.shape().rank() == 0) {
    if (known_number(exponent) == 2) return square(base);
    if (known_number(exponent) == 3) return square(base) * base;
  }
  const DType real = is_floating(base.dtype()) ? base.dtype() : DType::float64;
  const Output result = pow(cast(base, real), cast(exponent, real));
  if (real == base.dtype()) return result;
  // The power of whole numbers may be off in its last bit.
  return cast(select(less(abs(result - round(result)), abs(result) * 1e-14), round(result), result),
              base.dtype());
}

Results modulus(Call& c) {
  if (!c.flag("fmod")) return floor_mod(c[0], c[1]);
  const Output rest = floor_mod(abs(c[0]), abs(c[1]));
  return select(less(c[0], 0), -rest, rest);
}

Results is_infinite(Call& c) {
  Output found = fill(c.graph, sizes_of(c[0]), false, DType::boolean);
  if (c.flag("detect_positive", true)) found = logical_or(found, equal(c[0], infinity));
  if (c.flag("detect_negative", true)) found = logical_or(found, equal(c[0], -infinity));
  return found;
}

Results shift_bits(Call& c) {
  if (c[0].dtype() == DType::uint64) fail("gradweave cannot compute with uint64");
  Dims powers;
  for (int bits = 0; bits <= 32; ++bits) powers.push_back(int64_t{1} << bits);
  const Output factor = gather(wholes(c.graph, powers), minimum(cast(c[1], DType::int64), 32)),
               x = cast(c[0], DType::int64);
  return cast(c.choice("direction", {"LEFT", "RIGHT"}) == "LEFT" ? x * factor : floor_divide(x, factor),
              c[0].dtype());
}

Results convert(Call& c, DType dtype) {
  // These concern only types of 8 bits that we lack.
  c.ignore({"saturate", "round_mode"});
  if (dtype == DType::string || c[0].dtype() == DType::string) fail("gradweave does not convert text");
  return cast(cast(c[0], dtype), widened(dtype));
}

Results cast_to(Call& c) {
  const DType dtype = dtype_numbered(c.attr<int64_t>("to"));
  const Tensor& constant = c.value(0).constant;
  if (!constant || constant.dtype() != DType::float32 || widened(dtype) != DType::float32)
    return convert(c, dtype);
  // A weight stays one, whatever precision the model computes in.
  c.ignore({"saturate", "round_mode"});
  return Value{.constant = constant.cast(dtype).cast(DType::float32)};
}

}  // namespace

Family arithmetic_lowerings() {
  Family rows{
      {"Add", [](Call& c) -> Results { return c[0] + c[1]; }},
      {"Div",
       [](Call& c) -> Results {
         return op(is_floating(c[0].dtype()) ? "RealDiv" : "Div", {c[0], c[1]});
       }},
      {"Pow", power},
      {"Mod", modulus},
      {"Sum", [](Call& c) -> Results { return folded(c, add); }},
      {"Mean", [](Call& c) -> Results { return folded(c, add) / c.inputs.size(); }},
      {"Max", [](Call& c) -> Results { return folded(c, maximum); }},
      {"Min", [](Call& c) -> Results { return folded(c, minimum); }},
      {"GreaterOrEqual", [](Call& c) -> Results { return greater_equal(c[0], c[1]); }},
      {"LessOrEqual", [](Call& c) -> Results { return less_equal(c[0], c[1]); }},
      {"And", [](Call& c) -> Results { return logical_and(c[0], c[1]); }},
      {"Or", [](Call& c) -> Results { return logical_or(c[0], c[1]); }},
      {"Xor", [](Call& c) -> Results { return not_equal(c[0], c[1]); }},
      {"Not", [](Call& c) -> Results { return logical_not(c[0]); }},
      {"IsNaN", [](Call& c) -> Results { return not_equal(c[0], c[0]); }},
      {"IsInf", is_infinite},
      {"Where", [](Call& c) -> Results { return select(c[0], c[1], c[2]); }},
      {"BitShift", shift_bits},
      {"BitwiseNot",
       [](Call& c) -> Results {
         return op("BitwiseXor", {c[0], cast(whole(c.graph, -1), c[0].dtype())});
       }},
      {"Cast", cast_to},
      {"CastLike", [](Call& c) -> Results { return convert(c, c[1].dtype()); }},
  };
  for (const char* type : {"Abs",        "Acos",       "Acosh",      "Asin",    "Asinh", "Atan", "Atanh",
                           "BitwiseAnd", "BitwiseOr",  "BitwiseXor", "Ceil",    "Cos",   "Cosh", "Equal",
                           "Erf",        "Exp",        "Floor",      "Greater", "Less",  "Log",  "Mul",
                           "Neg",        "Reciprocal", "Round",      "Sigmoid", "Sign",  "Sin",  "Sinh",
                           "Softplus",   "Sqrt",       "Sub",        "Tan",     "Tanh"})
    rows.push_back({type, same_op});
  return rows;
}

}  // namespace gradweave::onnx
