// The definitions that element-wise ops share.
#pragma once

#include "compute/chain.h"
#include "families/families.h"

namespace gradweave {

/// The inputs broadcast together, with the last one's dtype or as bool.
inline Infos infer_broadcast(const OpContext& context) {
  Shape shape = context.shape(0);
  for (const TensorInfo& input : context.inputs.subspan(1)) shape = broadcast(shape, input.shape);
  return {{context.inputs.back().dtype, shape}};
}

inline Infos infer_predicate(const OpContext& context) {
  return {{DType::boolean, infer_broadcast(context)[0].shape}};
}

constexpr OpDef elementwise(std::string_view type, std::string_view inputs, Output (*gradient)(Context)) {
  return {
      .type = type, .inputs = inputs, .infer = infer_broadcast, .prepare = prepare_map, .gradient = gradient};
}

constexpr OpDef predicate(std::string_view type, std::string_view inputs) {
  return {.type = type,
          .inputs = inputs,
          .infer = infer_predicate,
          .prepare = prepare_map,
          .gradient = not_differentiable};
}

}  // namespace gradweave
