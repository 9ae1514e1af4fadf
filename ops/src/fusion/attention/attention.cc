// Attention as one step and its gradients as another. They read and write through the transposes that split
// and join the heads.
#include "compute/attention.h"

#include "compute/gemm/gemm.h"
#include "fusion/attention/pattern.h"
#include "fusion/chain/builder.h"
#include "fusion/match.h"
#include "fusion/rules.h"

namespace gradweave {
namespace {

using plan::Step;
using plan::Value;
using ViewAxes = std::vector<StridedView::Axis>;

/// `axes` end with a matrix's two, and the others are broadcast to `batch`.
MatrixBatch matrices(ViewAxes axes, bool transposed, const Shape& batch) {
  axes.insert(axes.begin(), batch.rank() + 2 - axes.size(), {1, 0});
  MatrixBatch found{{0}, axes[batch.rank()].stride, axes.back().stride};
  if (transposed) std::swap(found.row_stride, found.column_stride);
  for (int axis = 0; axis < batch.rank(); ++axis) {
    Dims offsets;
    for (const int64_t offset : found.offsets) {
      for (int64_t index = 0; index < batch[axis]; ++index)
        offsets.push_back(offset + (axes[axis].size == 1 ? 0 : index * axes[axis].stride));
    }
    found.offsets = std::move(offsets);
  }
  return found;
}

MatrixBatch read_factor(const Factor& factor, const Shape& batch, std::vector<Value>& inputs) {
  if (const Step* transpose = computed_by(factor.value, "Transpose")) {
    const ViewAxes source = StridedView::axes_of(transpose->inputs[0].shape);
    ViewAxes axes;
    for (const int64_t axis : order_of(*transpose)) axes.push_back(source[axis]);
    MatrixBatch found = matrices(axes, factor.transposed, batch);
    if (found.row_stride == 1 || found.column_stride == 1) {
      inputs.push_back(transpose->inputs[0]);
      return found;
    }
  }
  inputs.push_back(factor.value);
  return matrices(StridedView::axes_of(factor.value.shape), factor.transposed, batch);
}

/// One output of a kernel, and the value whose place it takes.
struct Result {
  Result(const Factor& factor, const Shape& batch) : replaced(factor.value), shape(factor.value.shape) {
    if (Step* transpose = only_reader(factor.value, "Transpose")) {
      const ViewAxes target = StridedView::axes_of(transpose->outputs[0].shape);
      ViewAxes axes(target.size());
      for (size_t place = 0; const int64_t axis : order_of(*transpose)) axes[axis] = target[place++];
      layout = matrices(axes, factor.transposed, batch);
      if (layout.column_stride == 1) {
        replaced = transpose->output();
        shape = replaced.shape;
        return;
      }
    }
    Dims dims = shape.dims();
    if (factor.transposed) std::swap(dims.back(), dims[dims.size() - 2]);
    shape = Shape(dims);
    needs_transpose = factor.transposed;
    layout = matrices(StridedView::axes_of(shape), false, batch);
  }

  void replace_by(plan::Rewriter& rewriter, const Value& output) const {
    Dims order = first_axes(shape.rank());
    std::swap(order.back(), order[order.size() - 2]);
    plan::Rewriter::replace(
        replaced,
        needs_transpose ? add_op(rewriter, "Transpose", {output, add_integers(rewriter, order)}) : output);
  }

  Value replaced;
  Shape shape;
  MatrixBatch layout;
  bool needs_transpose = false;
};

/// A mask that is computed from smaller values, such as a causal one from two ranges, is made a block at a
/// time.
AttentionMask read_mask(const Value& mask, const Shape& batch, std::vector<Value>& inputs) {
  AttentionMask found{matrices(StridedView::axes_of(mask.shape), false, batch), inputs.size(), std::nullopt};
  if (mask.shape.rank() < 2 || mask.shape[-2] == 1) found.rows.row_stride = 0;
  const int64_t count = mask.shape.size();
  constexpr size_t most_maps = 8;
  std::vector<const Step*> maps;
  // Masks of this size are better computed once for all heads.
  constexpr int64_t largest_whole_mask = 512 * 512;
  if (count > largest_whole_mask && found.rows.row_stride != 0 && is_map(*mask.step))
    maps.push_back(mask.step);
  for (size_t next = 0; next < maps.size(); ++next) {
    for (const Value& input : maps[next]->inputs) {
      if (maps.size() < most_maps && is_map(*input.step) && input.shape.size() == count &&
          std::ranges::count(maps, input.step) == 0)
        maps.push_back(input.step);
    }
  }
  if (maps.empty()) {
    inputs.push_back(mask);
    return found;
  }
  std::ranges::sort(maps, {}, [](const Step* step) { return std::pair(step->position, step->id); });
  ChainBuilder builder({count, mask.shape[-1]});
  for (const Step* step : maps) builder.add(*step);
  builder.chain.add_output(builder.operand(mask, mask.shape), 0, StridedView::whole(DType::float32, count));
  inputs.insert(inputs.end(), builder.inputs.begin(), builder.inputs.end());
  found.chain = std::move(builder.chain);
  return found;
}

}  // namespace

void fuse_attention(plan::Rewriter& rewriter) {
  if (!is_tunable(*rewriter.step)) return;
  const std::optional<AttentionPattern> found = AttentionPattern::find(*rewriter.step);
  if (!found || !is_tunable(*found->result.value.step)) return;
  const Shape scores = rewriter.step->outputs[0].shape;
  const Shape batch = batch_shape(scores);
  // One matrix of weights is a classifier, whose products are better shared among the threads as they are.
  if (batch.rank() == 0 && (found->k.value.step->kind != plan::StepKind::compute ||
                            found->v.value.step->kind != plan::StepKind::compute))
    return;

  std::vector<Value> inputs;
  // The short sums of narrow heads do not repay the rounding.
  constexpr int64_t least_rounded_width = 32;
  const RealFormat& wanted = real_format(rewriter.precision);
  Attention attention{scores[-2],
                      scores[-1],
                      found->q.width(),
                      found->v.width(),
                      static_cast<float>(found->scale),
                      read_factor(found->q, batch, inputs),
                      read_factor(found->k, batch, inputs),
                      read_factor(found->v, batch, inputs),
                      std::nullopt,
                      found->zeroes_nan,
                      found->q.width() >= least_rounded_width ? &wanted : &real_format()};
  const Value mask = found->subtracts_mask ? add_op(rewriter, "Neg", {found->mask}) : found->mask;
  const auto with_mask = [&](std::vector<Value>& sources) {
    if (mask) attention.mask = read_mask(mask, batch, sources);
    return attention;
  };

  if (found->incoming.value) {
    std::vector<Value> sources = inputs;
    AttentionGradients gradients{read_factor(found->incoming, batch, sources), {}};
    std::vector<Result> results;
    Infos outputs;
    for (size_t which = 0; which < 3; ++which) {
      if (!found->gradients[which].value) continue;
      gradients.results[which] = results.emplace_back(found->gradients[which], batch).layout;
      outputs.push_back({DType::float32, results.back().shape});
    }
    Kernel kernel = attention_gradient_kernel(with_mask(sources), std::move(gradients));
    Step& backward =
        rewriter.add(named("AttentionGradients", *attention.format), sources, outputs, std::move(kernel));
    for (int output = 0; const Result& result : results)
      result.replace_by(rewriter, backward.output(output++));
  }
  const Result result(found->result, batch);
  Kernel kernel = attention_kernel(with_mask(inputs), result.layout);
  result.replace_by(rewriter, rewriter
                                  .add(named("Attention", *attention.format), inputs,
                                       {{DType::float32, result.shape}}, std::move(kernel))
                                  .output());
}

}  // namespace gradweave
