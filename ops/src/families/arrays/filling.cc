// Ops that make a tensor from a few numbers.
#include <cmath>
#include <cstring>

#include "compute/strided_view.h"
#include "families/axes.h"
#include "families/families.h"
#include "support/numbers.h"

namespace gradweave {
namespace {

Infos infer_fill(const OpContext& context) {
  with_rank(context.shape(1), 0, "the value");
  return {{context.dtype(1), context.spelled_shape(0)}};
}

Kernel prepare_fill(const OpContext& context) {
  return {[view = StridedView::broadcast(context.dtype(1), {}, context.outputs[0].shape)](
              const Buffers& data) { view.gather(data.inputs[1], data.outputs[0]); }};
}

Kernel prepare_like(const OpContext& context) {
  return {[view = StridedView::broadcast(context.dtype(0), {}, context.shape(0)),
           value = Tensor::scalar(context.type == "OnesLike").cast(context.dtype(0))](const Buffers& data) {
    view.gather(value.data(), data.outputs[0]);
  }};
}

Infos infer_range(const OpContext& context) {
  for (const TensorInfo& input : context.inputs) with_rank(input.shape, 0, "start, limit and step");
  const DType dtype = context.dtype(0);
  if (!std::ranges::all_of(context.inputs, [](const TensorInfo& input) { return bool(input.value); })) {
    return {{dtype, {any}}};
  }
  const auto number = [&](size_t input) { return context.inputs[input].value.item<double>(); };
  double steps = (number(1) - number(0)) / number(2);
  if (dtype == DType::float32)
    steps = static_cast<float>(number(1) - number(0)) / static_cast<float>(number(2));
  // A double cannot tell large integers apart.
  const auto whole = [&](size_t input) -> __int128 { return context.inputs[input].value.item<int64_t>(); };
  if (!is_floating(dtype) && whole(2) != 0) {
    const __int128 distance = (whole(1) - whole(0)) * (whole(2) < 0 ? -1 : 1),
                   stride = std::max(whole(2), -whole(2));
    const __int128 count = distance < 0 ? -1 : (distance + stride - 1) / stride;
    steps = static_cast<double>(count);
  }
  if (number(2) == 0 || !(steps >= 0 && steps < 0x1p62)) {
    fail("cannot count from {} to {} in steps of {}", number(0), number(1), number(2));
  }
  return {{dtype, {static_cast<int64_t>(std::ceil(steps))}}};
}

Kernel prepare_range(const OpContext& context) {
  return for_number(context.dtype(0), [&]<class T>(T) -> Kernel {
    using Wide = std::conditional_t<std::is_integral_v<T>, uint64_t, T>;
    return {[count = context.outputs[0].shape.size()](const Buffers& data) {
      for (int64_t index = 0; index < count; ++index) {
        data.out<T>()[index] = static_cast<T>(*data.in<T>(0) + static_cast<Wide>(index) * *data.in<T>(2));
      }
    }};
  });
}

int one_hot_axis(const OpContext& context) {
  return resolve_axis(context.attrs.get<int64_t>("axis", -1), context.shape(0).rank() + 1);
}

Infos infer_one_hot(const OpContext& context) {
  require_integers(context.dtype(0), "the indices");
  with_rank(context.shape(2), 0, "the value for on");
  with_rank(context.shape(3), 0, "the value for off");
  const std::optional<int64_t> depth = scalar_integer(context, 1, "the depth");
  if (depth && *depth < 0) fail("the depth cannot be negative: {}", *depth);
  if (!context.shape(0).has_rank()) return {{context.dtype(2)}};
  return {{context.dtype(2), with_new_axis(context.shape(0), one_hot_axis(context), depth.value_or(any))}};
}

Kernel prepare_one_hot(const OpContext& context) {
  const TensorInfo& output = context.outputs[0];
  return {[background = StridedView::broadcast(output.dtype, {}, output.shape),
           axis = AroundAxis(output.shape, one_hot_axis(context)), size = element_size(output.dtype),
           dtype = context.dtype(0)](const Buffers& data) {
    background.gather(data.inputs[3], data.outputs[0]);
    const Indices indices(dtype, data.inputs[0]);
    for (int64_t place = 0; place < axis.outer * axis.inner; ++place) {
      if (indices[place] < 0 || indices[place] >= axis.length) continue;
      const int64_t hot =
          (place / axis.inner * axis.length + indices[place]) * axis.inner + place % axis.inner;
      std::memcpy(data.out<std::byte>() + hot * size, data.inputs[2], size);
    }
  }};
}

}  // namespace

Family filling_ops() {
  static constexpr OpDef ops[] = {
      {.type = "Fill",
       .inputs = "const index_type:index, T",
       .infer = infer_fill,
       .prepare = prepare_fill,
       .gradient = [](Context c) { return reduce_sum(c.gradient()); },
       .kind = OpKind::rearranges},
      {.type = "ZerosLike",
       .inputs = "shape T",
       .infer = infer_like_input,
       .prepare = prepare_like,
       .gradient = not_differentiable},
      {.type = "OnesLike",
       .inputs = "shape T",
       .infer = infer_like_input,
       .prepare = prepare_like,
       .gradient = not_differentiable},
      {.type = "Range",
       .inputs = "const Tidx:number, const Tidx, const Tidx",
       .infer = infer_range,
       .prepare = prepare_range,
       .gradient = not_differentiable},
      {.type = "OneHot",
       .inputs = "TI:number, const int32, T, T",
       .infer = infer_one_hot,
       .prepare = prepare_one_hot,
       .gradient = not_differentiable},
  };
  return ops;
}

Output fill(const Graph& graph, const Integers& shape, const Operand& value, DType dtype,
            std::string_view name) {
  return make("Fill", {shape.in(graph), value.in(graph, dtype)}, {}, name);
}

Output zeros_like(const Output& x, std::string_view name) { return make("ZerosLike", {x}, {}, name); }
Output ones_like(const Output& x, std::string_view name) { return make("OnesLike", {x}, {}, name); }

Output range(const Graph& graph, const Operand& start, const Operand& limit, const Operand& step, DType dtype,
             std::string_view name) {
  for (const Operand* operand : {&step, &limit, &start}) {
    if (operand->tensor()) dtype = operand->tensor()->dtype();
  }
  return make("Range", {start.in(graph, dtype), limit.in(graph, dtype), step.in(graph, dtype)}, {}, name);
}

Output one_hot(const Output& indices, const Operand& depth, DType dtype, std::string_view name) {
  const Graph graph = indices.graph();
  return make(
      "OneHot",
      {indices, depth.in(graph, DType::int32), Operand(1).in(graph, dtype), Operand(0).in(graph, dtype)}, {},
      name);
}

}  // namespace gradweave
