#include "small_ops.h"

#include <bit>

namespace small {

using namespace gradweave;

PlusCounts plus_counts;

namespace {

std::vector<TensorInfo> like_first(const OpContext& context) {
  return {{context.dtype(0), context.shape(0)}};
}

Kernel prepare_sum(const OpContext& context) {
  return {[count = context.shape(0).size()](const Buffers& data) {
    for (int64_t i = 0; i < count; ++i) data.out<float>()[i] = data.in<float>(0)[i] + data.in<float>(1)[i];
  }};
}

}  // namespace

Output plus(const Output& a, const Output& b, std::string_view name) {
  const OpDef op{.type = "Plus",
                 .inputs = "T:float, T",
                 .infer =
                     [](const OpContext& context) {
                       if (!context.shape(0).is_compatible_with(context.shape(1)))
                         throw Error("the shapes differ");
                       return like_first(context);
                     },
                 .prepare = [](const OpContext& context) -> Kernel {
                   ++plus_counts.prepared;
                   return {[sum = prepare_sum(context), token = plus_counts.token](const Buffers& data) {
                     ++plus_counts.ran;
                     sum.run(data);
                   }};
                 }};
  return a.graph().add(op, {a, b}, {}, name).output();
}

Node both_signs(const Output& x) {
  const OpDef op{.type = "BothSigns",
                 .inputs = "float32",
                 .infer = [](const OpContext& context) { return std::vector(2, like_first(context)[0]); },
                 .prepare = [](const OpContext& context) -> Kernel {
                   return {[count = context.shape(0).size()](const Buffers& data) {
                     std::copy_n(data.in<float>(0), count, data.out<float>(0));
                     std::transform(data.in<float>(0), data.in<float>(0) + count, data.out<float>(1),
                                    std::negate());
                   }};
                 }};
  return x.graph().add(op, {x});
}

Output non_negative(const Output& x) {
  const OpDef op{.type = "NonNegative",
                 .inputs = "float32",
                 .infer = like_first,
                 .prepare = [](const OpContext& context) -> Kernel {
                   return {[count = context.shape(0).size()](const Buffers& data) {
                     for (int64_t i = 0; i < count; ++i) {
                       if (data.in<float>(0)[i] < 0)
                         throw Error("element " + std::to_string(i) + " is negative");
                       data.out<float>()[i] = data.in<float>(0)[i];
                     }
                   }};
                 },
                 .can_fail = true};
  return x.graph().add(op, {x}).output();
}

Output increment(const Variable& variable, const Output& delta) {
  const OpDef op{.type = "Increment",
                 .inputs = "ref T, T",
                 .infer = like_first,
                 .prepare = prepare_sum,
                 .kind = OpKind::stateful};
  return variable.graph().add(op, {variable.ref(), delta}).output();
}

Output ones(const Output& shape) {
  const OpDef op{.type = "Ones",
                 .inputs = "const T:index",
                 .infer = [](const OpContext& context) -> std::vector<TensorInfo> {
                   return {{DType::float32, context.spelled_shape(0)}};
                 },
                 .prepare = [](const OpContext& context) -> Kernel {
                   return {[count = context.outputs[0].shape.size()](const Buffers& data) {
                     std::fill_n(data.out<float>(), count, 1.0F);
                   }};
                 }};
  return shape.graph().add(op, {shape}).output();
}

Output stream(const Graph& graph, std::string_view name) {
  const OpDef op{.type = "Stream",
                 .inputs = "",
                 .infer = [](const OpContext&) -> std::vector<TensorInfo> {
                   return {{DType::int64, {2}}};
                 },
                 .prepare = [](const OpContext&) -> Kernel {
                   return {[](const Buffers& data) {
                     data.out<uint64_t>()[0] = data.random_key;
                     data.out<uint64_t>()[1] = data.random_counter;
                   }};
                 },
                 .kind = OpKind::random};
  return graph.add(op, {}, {}, name).output();
}

Output call(const Output& x, const std::function<void(const Buffers&)>& action, OpKind kind) {
  const OpDef op{.type = "Call",
                 .inputs = "float32",
                 .infer = like_first,
                 .prepare = [](const OpContext& context) -> Kernel {
                   const auto* action = std::bit_cast<const std::function<void(const Buffers&)>*>(
                       context.attrs.get<int64_t>("action"));
                   return {.run =
                               [action, count = context.shape(0).size()](const Buffers& data) {
                                 std::copy_n(data.in<float>(0), count, data.out<float>());
                                 (*action)(data);
                               },
                           .worker_scratch_bytes = sizeof(int64_t)};
                 },
                 .kind = kind};
  return x.graph().add(op, {x}, {{"action", std::bit_cast<int64_t>(&action)}}).output();
}

Output number(const Graph& graph, float value, std::string_view name) {
  return constant(graph, Tensor::scalar(value), name);
}

Variable scalar_variable(const Graph& graph, std::string_view name, float initial) {
  return variable(graph, name, {}, [=](const Graph& in, const Shape&, DType) { return number(in, initial); });
}

Tensor vector(const Floats& values) { return Tensor::of({values.size()}, values); }

}  // namespace small
