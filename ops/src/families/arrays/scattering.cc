// Ops that give a copy of a tensor with some pieces changed.
#include "compute/isa.h"
#include "compute/strided_view.h"
#include "families/arrays/pieces.h"
#include "families/families.h"

namespace gradweave {
namespace {

Infos infer_tensor_scatter(const OpContext& context) {
  merged(pieces_shape(context.shape(0), context.shape(1)), context.shape(2),
         "the indexed pieces and their values");
  return infer_like_input(context);
}

/// Where an index repeats, an update keeps the last.
Kernel prepare_tensor_scatter(const OpContext& context) {
  const DType dtype = context.dtype(0);
  const kernels::MapFunction combine =
      context.type.ends_with("Update")
          ? nullptr
          : kernel_table().find_map(context.type.ends_with("Max") ? "Maximum" : "Minimum", dtype);
  return {[pieces = Pieces(context.shape(0), context.inputs[1]), size = element_size(dtype),
           combine](const Buffers& data) {
    std::copy_n(data.in<std::byte>(0), pieces.whole.size() * size, data.out<std::byte>());
    for (int64_t piece = 0; piece < pieces.count; ++piece) {
      std::byte* to = data.out<std::byte>() + pieces.start_of(piece, data.inputs[1]) * size;
      const std::byte* from = data.in<std::byte>(2) + piece * pieces.length * size;
      const void* operands[] = {to, from};
      if (combine) {
        combine(operands, to, pieces.length, 0);
      } else {
        std::copy_n(from, pieces.length * size, to);
      }
    }
  }};
}

Output scatter_update_gradient(Context c) {
  if (c.wanted == 2) return make("GatherNd", {c.gradient(), c.input(1)});
  return make("TensorScatterUpdate", {c.gradient(), c.input(1), zeros_like(c.input(2))});
}

/// Tied elements share the gradient equally.
Output scatter_extreme_gradient(Context c) {
  const Output indices = c.input(1);
  const auto wins = [](const Output& given, const Output& result) {
    return cast(equal(given, result), given.dtype());
  };
  const Output kept = wins(c.input(0), c.output());
  const Output taken = wins(c.input(2), make("GatherNd", {c.output(), indices}));
  const Output share =
      c.gradient() / (kept + make("ScatterNd", {indices, taken, cast(shape_of(kept), indices.dtype())}));
  return c.wanted == 0 ? kept * share : taken * make("GatherNd", {share, indices});
}

constexpr OpDef tensor_scatter(std::string_view type, std::string_view inputs, Output (*gradient)(Context)) {
  return {.type = type,
          .inputs = inputs,
          .infer = infer_tensor_scatter,
          .prepare = prepare_tensor_scatter,
          .gradient = gradient,
          .can_fail = true};
}

}  // namespace

Family scattering_ops() {
  static constexpr OpDef ops[] = {
      tensor_scatter("TensorScatterUpdate", "T, Tindices:index, T", scatter_update_gradient),
      tensor_scatter("TensorScatterMax", "T:number, Tindices:index, T", scatter_extreme_gradient),
      tensor_scatter("TensorScatterMin", "T:number, Tindices:index, T", scatter_extreme_gradient),
  };
  return ops;
}

}  // namespace gradweave
