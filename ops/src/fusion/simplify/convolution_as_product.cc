// Spells a convolution, or one of its gradients, as a plain product with the matrix of patches, where that
// matrix is the image itself, or is small beside the work.
#include "compute/conv/method.h"
#include "compute/conv/patches.h"
#include "fusion/integer/dequantized.h"
#include "fusion/rules.h"

namespace gradweave {
namespace {

using plan::Value;

bool is_better_as_product(const Convolution& shape, const RealFormat& format, bool filter_is_steady) {
  const auto& [y, x, channels] = shape.window;
  if (y.size <= y.stride && x.size <= x.stride) return true;
  // A transposed convolution of one image would have only one task.
  if (shape.unknown == Unknown::input && shape.batch == 1 && y.size * x.size <= 4 * y.stride * x.stride)
    return true;
  // With few pixels, what counts is to go through the filter and its gradient only once.
  return !filter_is_steady && shape.filters >= 128 &&
         shape.batch * shape.output_pixels() <= 2 * shape.filters && !prefers_winograd(shape, format, false);
}

}  // namespace

void convolution_as_product(plan::Rewriter& rewriter) {
  plan::Step& step = *rewriter.step;
  if (!is_tunable(step) || IntegerOperands::of(step)) return;
  const Convolution shape({step.type, *step.attrs, step.input_infos(), step.outputs});
  if (shape.groups > 1 ||
      !is_better_as_product(shape, real_format(rewriter.precision),
                            shape.unknown == Unknown::output && step.inputs[1].is_steady()))
    return;

  const auto& [y, x, channels] = shape.window;
  const Shape patches{shape.batch * shape.output_pixels(), shape.patch_size()};
  const bool is_image = y.size * x.size * y.stride * x.stride == 1 && patches.size() == shape.input.size();
  const auto product = [&](const Value& a, const Value& b, bool transpose_a, bool transpose_b) {
    return add_op(rewriter, "MatMul", {a, b}, {{"transpose_a", transpose_a}, {"transpose_b", transpose_b}});
  };
  const auto filter = [&] { return step.inputs[1].as({patches[1], shape.filters}); };
  const auto dy = [&] { return step.inputs[2].as({patches[0], shape.filters}); };

  if (shape.unknown == Unknown::input) {
    const Value terms = product(dy(), filter(), false, true);
    return plan::Rewriter::replace(
        step.output(),
        is_image ? terms
                 : rewriter.add("SumPatches", {terms}, step.outputs, sum_patches_kernel(shape)).output());
  }
  const auto text = [](const kernels::WindowAxis& axis) {
    return fmt::format("{} {} {} {} {}", axis.output, axis.size, axis.stride, axis.dilation, axis.padding);
  };
  const Value rows = is_image ? step.inputs[0].as(patches)
                              : rewriter.derive("Patches", text(y) + " " + text(x), step.inputs[0],
                                                {DType::float32, patches}, patches_kernel(shape));
  plan::Rewriter::replace(step.output(), shape.unknown == Unknown::output
                                             ? product(rows, filter(), false, false)
                                             : product(rows, dy(), true, false));
}

}  // namespace gradweave
