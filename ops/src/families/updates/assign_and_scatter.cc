// Ops that add to a variable, or change some of its rows.
#include <gradweave/ops/updates.h>

#include "compute/isa.h"
#include "compute/strided_view.h"
#include "families/families.h"
#include "support/numbers.h"
#include "support/shape_rules.h"

namespace gradweave {
namespace {

kernels::MapFunction sum_or_difference(const OpContext& context) {
  return kernel_table().find_map(context.type.ends_with("Add") ? "AddV2" : "Sub", context.dtype(0));
}

Infos infer_assign_sum(const OpContext& context) {
  return {{context.dtype(0), merged(context.shape(0), context.shape(1), "the variable and the change")}};
}

Kernel prepare_assign_sum(const OpContext& context) {
  return {[combine = sum_or_difference(context), count = context.shape(0).size(),
           size = element_size(context.dtype(0))](const Buffers& data) {
    parallel_ranges(count, elements_per_task, [&](int64_t begin, int64_t end, int) {
      std::byte* variable = data.out<std::byte>() + begin * size;
      const void* operands[] = {variable, data.in<std::byte>(1) + begin * size};
      combine(operands, variable, end - begin, 0);
    });
  }};
}

Infos infer_scatter(const OpContext& context) {
  const Shape& variable = context.shape(0);
  require_least_rank(variable, 1, "the variable");
  if (context.shape(1).has_rank()) {
    Dims dims = context.shape(1).dims();
    dims.insert(dims.end(), variable.dims().begin() + 1, variable.dims().end());
    merged(Shape(dims), context.shape(2), "the indexed rows and their changes");
  }
  return infer_like_input(context);
}

Kernel prepare_scatter(const OpContext& context) {
  const AroundAxis rows(context.shape(0), 0);
  return {[combine = sum_or_difference(context), rows, count = context.shape(1).size(),
           dtype = context.dtype(1),
           row_bytes = rows.inner * element_size(context.dtype(0))](const Buffers& data) {
    const Indices indices(dtype, data.inputs[1]);
    indices.check(count, rows.length, "index");
    for (int64_t place = 0; place < count; ++place) {
      std::byte* row = data.out<std::byte>() + indices[place] * row_bytes;
      const void* operands[] = {row, data.in<std::byte>(2) + place * row_bytes};
      combine(operands, row, rows.inner, 0);
    }
  }};
}

Kernel prepare_scatter_update(const OpContext& context) {
  const AroundAxis rows(context.shape(0), 0);
  return {[rows, count = context.shape(1).size(), dtype = context.dtype(0), index_dtype = context.dtype(1),
           row_bytes = rows.inner * element_size(context.dtype(0))](const Buffers& data) {
    const Indices indices(index_dtype, data.inputs[1]);
    indices.check(count, rows.length, "index");
    for (int64_t place = 0; place < count; ++place)
      copy_elements(dtype, data.in<std::byte>(2) + place * row_bytes,
                    data.out<std::byte>() + indices[place] * row_bytes, rows.inner);
  }};
}

constexpr OpDef write(std::string_view type, std::string_view inputs, Infos (*infer)(const OpContext&),
                      Kernel (*prepare)(const OpContext&)) {
  return {.type = type,
          .inputs = inputs,
          .infer = infer,
          .prepare = prepare,
          .gradient = not_differentiable,
          .kind = OpKind::stateful};
}

/// Looks the rows up first: a bad index then fails the run before any of its writes.
Output scatter(std::string_view type, const Variable& variable, const Output& indices, const Output& rows,
               std::string_view name) {
  const Output numbers = indices.dtype() == DType::uint8 ? cast(indices, DType::int32) : indices;
  const Graph graph = variable.graph();
  const Scope checked = graph.control_dependencies({gather(variable, numbers, 0, "check_indices").node()});
  return make(type, {variable.ref(), numbers, rows}, {}, name);
}

}  // namespace

Family update_ops() {
  static constexpr OpDef ops[] = {
      write("AssignAdd", "ref T:number, T", infer_assign_sum, prepare_assign_sum),
      write("AssignSub", "ref T:number, T", infer_assign_sum, prepare_assign_sum),
      write("ScatterAdd", "ref T:number, Tindices:index, T", infer_scatter, prepare_scatter),
      write("ScatterSub", "ref T:number, Tindices:index, T", infer_scatter, prepare_scatter),
      write("ScatterUpdate", "ref T, Tindices:index, T", infer_scatter, prepare_scatter_update),
  };
  return ops;
}

Output assign_add(const Variable& variable, const Operand& delta, std::string_view name) {
  return make("AssignAdd", {variable.ref(), delta.like(variable)}, {}, name);
}

Output assign_sub(const Variable& variable, const Operand& delta, std::string_view name) {
  return make("AssignSub", {variable.ref(), delta.like(variable)}, {}, name);
}

Output scatter_add(const Variable& variable, const Output& indices, const Output& rows,
                   std::string_view name) {
  return scatter("ScatterAdd", variable, indices, rows, name);
}

Output scatter_sub(const Variable& variable, const Output& indices, const Output& rows,
                   std::string_view name) {
  return scatter("ScatterSub", variable, indices, rows, name);
}

}  // namespace gradweave
