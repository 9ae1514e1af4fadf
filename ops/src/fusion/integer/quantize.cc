// cast(round(x / scale) + zero) as one step, where no other step has taken it on.
#include "compute/integer/integer.h"
#include "fusion/integer/dequantized.h"
#include "fusion/rules.h"

namespace gradweave {

void fuse_quantization(plan::Rewriter& rewriter) {
  plan::Step& cast = *rewriter.step;
  const TensorInfo result = cast.outputs[0];
  plan::Value reals = cast.inputs[0];
  if (!is_byte(result.dtype) || reals.dtype() != DType::float32 || reals.is_steady()) return;
  const auto operand_of = [&](std::string_view type) {
    const bool fits = is_op(*reals.step, type) && reals.step->inputs[1].shape.size() == 1;
    return fits ? reals.step->inputs[1] : plan::Value();
  };
  const auto skip = [&] { reals = plan::Value(reals.step->inputs[0]); };
  for (const auto& [type, bound] : {std::pair("Maximum", 0), std::pair("Minimum", 255)}) {
    if (const plan::Value limit = operand_of(type);
        limit && known_number(limit) == lowest_level(result.dtype) + bound)
      skip();
  }
  const plan::Value zero = operand_of("AddV2");
  if (zero) skip();
  if (!is_op(*reals.step, "Round") || (zero && !holds_levels(zero, result.dtype))) return;
  skip();
  const plan::Value scale = operand_of("RealDiv");
  if (!scale) return;
  skip();
  plan::Rewriter::replace(
      cast.output(),
      rewriter
          .add("Quantize", {reals, scale, zero ? zero : add_number(rewriter, 0, DType::float32)}, {result},
               quantize_kernel(result.shape.size(), result.dtype))
          .output());
}

}  // namespace gradweave
