#include "compute/gemm/gemm.h"
#include "compute/strided_view.h"

namespace gradweave {
namespace {

Dims matrix_offsets(const Shape& factor, const Shape& batch) {
  Dims own(batch_shape(factor).size());
  for (int64_t index = 0; index < std::ssize(own); ++index) own[index] = index * factor[-1] * factor[-2];
  Dims all(batch.size());
  if (!all.empty())
    StridedView::broadcast(DType::int64, batch_shape(factor), batch)
        .gather(own.data(), all.data(), 0, batch.size());
  return all;
}

}  // namespace

MatMulOptions transposes(std::string_view type, const Attrs& attrs) {
  // Several rules ask this of every product, and one pass is quicker than two look-ups.
  const bool is_plain = type == "MatMul";
  const std::string_view first = is_plain ? "transpose_a" : "adj_x",
                         second = is_plain ? "transpose_b" : "adj_y";
  MatMulOptions found;
  for (const auto& [name, value] : attrs) {
    if (name != first && name != second) continue;
    const bool* flag = std::get_if<bool>(&value);
    (name == first ? found.transpose_a : found.transpose_b) = flag ? *flag : attrs.get<bool>(name);
  }
  return found;
}

Shape batch_shape(const Shape& shape) {
  return shape.has_rank() ? Shape(Dims(shape.dims().begin(), shape.dims().end() - 2)) : shape;
}

GemmShape::GemmShape(const OpContext& context)
    : transpose_a(transposes(context.type, context.attrs).transpose_a),
      transpose_b(transposes(context.type, context.attrs).transpose_b),
      rows(context.outputs[0].shape[-2]),
      columns(context.outputs[0].shape[-1]),
      depth(context.shape(0)[transpose_a ? -2 : -1]) {
  if (context.outputs[0].shape.size() == 0) return;
  const Shape batch = batch_shape(context.outputs[0].shape);
  if (!transpose_a && batch_shape(context.shape(1)).size() == 1) {
    rows *= batch.size();
    a_offsets = b_offsets = {0};
  } else {
    a_offsets = matrix_offsets(context.shape(0), batch);
    b_offsets = matrix_offsets(context.shape(1), batch);
  }
}

}  // namespace gradweave
