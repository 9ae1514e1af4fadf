#include "graph/tensorflow/known_ops.h"

#include <gradweave/ops/table.h>

#include "events/summary_ops.h"

namespace gradweave {
namespace {

std::vector<TensorInfo> infer_recorded(const OpContext& context) {
  const auto& shapes = context.attrs.get<std::vector<Shape>>(output_shapes_attr);
  std::vector<TensorInfo> outputs;
  for (const DType dtype : context.attrs.get<std::vector<DType>>(output_types_attr)) {
    outputs.push_back({dtype, outputs.size() < shapes.size() ? shapes[outputs.size()] : Shape::unknown()});
  }
  return outputs;
}

}  // namespace

const OpDef* find_known_op(std::string_view type) {
  const std::vector<const OpDef*>& builtin = builtin_ops();
  const auto op = std::ranges::lower_bound(builtin, type, {}, &OpDef::type);
  if (op != builtin.end() && (*op)->type == type) return *op;
  const std::span<const OpDef* const> summaries = summary::summary_ops();
  const auto summary = std::ranges::find(summaries, type, &OpDef::type);
  return summary == summaries.end() ? nullptr : *summary;
}

OpDef unsupported_op(std::string_view type) {
  return {.type = type, .infer = infer_recorded, .kind = OpKind::unsupported};
}

}  // namespace gradweave
