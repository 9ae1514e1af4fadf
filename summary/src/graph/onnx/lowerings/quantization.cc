// Quantised ops, spelt in reals. The planner finds the bytes behind them.
#include "graph/onnx/dtypes.h"
#include "graph/onnx/lowerings/families.h"
#include "graph/onnx/lowerings/images/window.h"

namespace gradweave::onnx {
namespace {

/// A scale or a zero point, so that it broadcasts against `x`.
Output along_quantized_axis(Call& c, const Output& numbers, const Output& x) {
  const int64_t given = c.integer("axis", 1), block = c.count("block_size", 0, 0);
  if (numbers.shape().size() == 1 && block == 0) return as_scalar(numbers);
  const int axis = axis_in(given, rank_of(x));
  return block > 0 ? gather(numbers, floor_divide(count_to(size_at(x, axis)), block), axis)
                   : with_trailing_axes(numbers, rank_of(x) - 1 - axis);
}

/// Our cast saturates, so it tells the range. The clip is for exports, since others' casts do not.
Output to_steps(const Output& scaled, const Output& zero, DType dtype) {
  const std::vector<double> range =
      Tensor::of<double>({2}, {-infinity, infinity}).cast(dtype).to_vector<double>();
  return cast(
      clip_by_value(zero ? round(scaled) + cast(zero, scaled.dtype()) : round(scaled), range[0], range[1]),
      dtype);
}

Results quantize(Call& c) {
  c.ignore({"saturate", "precision"});
  const Output x = cast(c[0], DType::float32);
  const int64_t asked = c.integer("output_dtype", 0);
  const DType dtype = c.has(2) ? c[2].dtype() : asked == 0 ? DType::uint8 : dtype_numbered(asked);
  return to_steps(x / along_quantized_axis(c, c[1], x),
                  c.has(2) ? along_quantized_axis(c, c[2], x) : Output(), dtype);
}

Results dequantize(Call& c) {
  c.ignore({"output_dtype"});
  const Output x = cast(c[0], DType::float32);
  return (c.has(2) ? x - along_quantized_axis(c, cast(c[2], DType::float32), x) : x) *
         along_quantized_axis(c, c[1], x);
}

Results quantize_to_range(Call& c) {
  const Output x = c[0], low = minimum(reduce_min(x), 0), range = maximum(reduce_max(x), 0) - low;
  const Output scale = select(equal(range, 0), 1, range / 255),
               zero = to_steps(-low / scale, {}, DType::uint8);
  return Outputs{to_steps(x / scale, zero, DType::uint8), scale, zero};
}

/// In float64, which keeps sums of products exact. A vector has `trailing` axes after its own.
Output exact(Call& c, size_t input, int trailing = 0) {
  if (!c.has(input)) return Operand(0).in(c.graph, DType::float64);
  const Output x = cast(c[input], DType::float64);
  return x.shape().size() == 1 ? as_scalar(x) : x.shape().rank() == 1 ? with_trailing_axes(x, trailing) : x;
}

Output centred_steps(Call& c, size_t input, size_t zero, int trailing) {
  return cast(c[input], DType::float64) - exact(c, zero, trailing);
}

Results quantized_product(Call& c) {
  const Output sums = matrix_product(centred_steps(c, 0, 2, 1), centred_steps(c, 3, 5, 0));
  return to_steps(sums * (exact(c, 1, 1) * exact(c, 4) / exact(c, 6)), exact(c, 7), c[7].dtype());
}

Results quantized_convolution(Call& c) {
  const int rank = rank_of(c[3]);
  const Output sums = convolution(c, centred_steps(c, 0, 2, 0), centred_steps(c, 3, 5, rank - 1),
                                  c.has(8) ? cast(c[8], DType::float64) : Output());
  return to_steps(sums * (exact(c, 1) * exact(c, 4, rank - 2) / exact(c, 6)), exact(c, 7), c[7].dtype());
}

/// The bytes at `input`, with the scale and the zero point that follow them.
Output reals_at(Call& c, size_t input) {
  const Output x = cast(c[input], DType::float32);
  return (c.has(input + 2) ? x - as_scalar(cast(c[input + 2], DType::float32)) : x) * as_scalar(c[input + 1]);
}

/// For ONNX Runtime's QLinear forms of plain ops. The result's scale and zero point begin at `scale`.
Results through_reals(Call& c, std::string_view type, const std::vector<size_t>& operands, size_t scale) {
  if (c.flag("channels_last"))
    fail("it is in the layout of one processor; save the model without layout optimisations");
  const DType dtype = c[operands.at(0)].dtype();
  const Output step = as_scalar(c[scale]), zero = c.has(scale + 1) ? as_scalar(c[scale + 1]) : Output();
  std::vector<Value> reals;
  for (const size_t input : operands) reals.push_back({reals_at(c, input)});
  c.inputs.clear();
  for (Value& value : reals) c.inputs.push_back(&value);
  c.type = type;
  c.opset = c.integer("opset", c.opset);
  return to_steps(find_lowering(type)->lower(c).read(c.graph)[0] / step, zero, dtype);
}

std::string_view plain_type(const Call& c) {
  return c.type.substr(std::string_view("com.microsoft.QLinear").size());
}
Results quantized_unary(Call& c) { return through_reals(c, plain_type(c), {0}, 3); }
Results quantized_binary(Call& c) { return through_reals(c, plain_type(c), {0, 3}, 6); }

Results quantized_concatenation(Call& c) {
  std::vector<size_t> operands{2};
  while (operands.back() + 3 < c.inputs.size()) operands.push_back(operands.back() + 3);
  return through_reals(c, "Concat", operands, 0);
}

Results quantized_general_product(Call& c) {
  const MatMulOptions flips{c.flag("transA"), c.flag("transB")};
  const Output sums =
      product(centred_steps(c, 0, 2, 0), centred_steps(c, 3, 5, flips.transpose_b ? 1 : 0), flips);
  const Output scaled = (c.has(6) ? sums + cast(c[6], DType::float64) : sums) *
                        (c.real("alpha", 1) * exact(c, 1) * exact(c, 4));
  if (!c.has(7)) return cast(scaled, DType::float32);
  return to_steps(scaled / exact(c, 7), exact(c, 8), c.has(8) ? c[8].dtype() : c[0].dtype());
}

}  // namespace

Family quantization_lowerings() {
  return {
      {"QuantizeLinear", quantize},
      {"DequantizeLinear", dequantize},
      {"DynamicQuantizeLinear", quantize_to_range},
      {"QLinearMatMul", quantized_product},
      {"QLinearConv", quantized_convolution},
      {"MatMulInteger",
       [](Call& c) -> Results {
         return cast(matrix_product(centred_steps(c, 0, 2, 1), centred_steps(c, 1, 3, 0)), DType::int32);
       }},
      {"ConvInteger",
       [](Call& c) -> Results {
         return cast(convolution(c, centred_steps(c, 0, 2, 0), centred_steps(c, 1, 3, rank_of(c[1]) - 1), {}),
                     DType::int32);
       }},
      {"com.microsoft.QuantizeLinear", quantize},
      {"com.microsoft.DequantizeLinear", dequantize},
      {"com.microsoft.QGemm", quantized_general_product},
      {"com.microsoft.QLinearAdd", quantized_binary},
      {"com.microsoft.QLinearMul", quantized_binary},
      {"com.microsoft.QLinearConcat", quantized_concatenation},
      {"com.microsoft.QLinearAveragePool", quantized_unary},
      {"com.microsoft.QLinearGlobalAveragePool", quantized_unary},
      {"com.microsoft.QLinearLeakyRelu", quantized_unary},
      {"com.microsoft.QLinearSigmoid", quantized_unary},
      {"com.microsoft.QLinearSoftmax", quantized_unary},
  };
}

}  // namespace gradweave::onnx
