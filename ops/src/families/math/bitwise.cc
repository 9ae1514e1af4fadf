// Logic on the bits of integers.
#include "families/elementwise.h"

namespace gradweave {
namespace {

Infos infer_bitwise(const OpContext& context) {
  const DType dtype = context.dtype(0);
  if (is_floating(dtype) || dtype == DType::float16 || dtype == DType::bfloat16 || dtype == DType::boolean ||
      dtype == DType::string)
    fail("the inputs must be integers, not {}", dtype);
  return infer_broadcast(context);
}

/// Bits do not meet their neighbours, so one loop over bytes serves every width.
template <class Operation>
Kernel prepare_bitwise(const OpContext& context) {
  const TensorInfo& output = context.outputs[0];
  const auto bytes = static_cast<size_t>(checked_product(output.shape.size(), element_size(output.dtype)));
  return {[first = StridedView::broadcast(output.dtype, context.shape(0), output.shape),
           second = StridedView::broadcast(output.dtype, context.shape(1), output.shape),
           bytes](const Buffers& data) {
            auto* result = data.out<std::byte>();
            first.gather(data.inputs[0], result);
            second.gather(data.inputs[1], data.scratch<std::byte>());
            std::transform(result, result + bytes, data.scratch<std::byte>(), result, Operation());
          },
          bytes};
}

template <class Operation>
constexpr OpDef bitwise(std::string_view type) {
  return {.type = type,
          .inputs = "T, T",
          .infer = infer_bitwise,
          .prepare = prepare_bitwise<Operation>,
          .gradient = not_differentiable};
}

}  // namespace

Family bitwise_ops() {
  static constexpr OpDef ops[] = {
      bitwise<std::bit_and<>>("BitwiseAnd"),
      bitwise<std::bit_or<>>("BitwiseOr"),
      bitwise<std::bit_xor<>>("BitwiseXor"),
  };
  return ops;
}

}  // namespace gradweave
