// Constants, ranges and random numbers.
#include "graph/onnx/dtypes.h"
#include "graph/onnx/lowerings/families.h"

namespace gradweave::onnx {
namespace {

Results constant_value(Call& c) {
  const auto vector_of = [](const auto& values) { return Tensor::of({values.size()}, values); };
  Tensor value;
  if (c.has_attr("value_float")) value = Tensor::scalar(c.attr<double>("value_float")).cast(DType::float32);
  if (c.has_attr("value_floats"))
    value = vector_of(c.attr<std::vector<double>>("value_floats")).cast(DType::float32);
  if (c.has_attr("value_int")) value = Tensor::scalar(c.attr<int64_t>("value_int"));
  if (c.has_attr("value_ints")) value = vector_of(c.attr<Dims>("value_ints"));
  if (c.has_attr("value_string")) value = Tensor::scalar(c.attr<std::string>("value_string"));
  if (c.has_attr("value_strings")) value = vector_of(c.attr<std::vector<std::string>>("value_strings"));
  return Value{.constant = value ? value : c.attr<Tensor>("value")};
}

Results filled(Call& c) {
  return op("Fill", {c[0], constant(c.graph, c.attr("value", Tensor::scalar(0.0F)).reshape({}))});
}

/// A limit that lies behind the start gives nothing.
Results count_up(Call& c) {
  const Output start = as_scalar(c[0]), limit = as_scalar(c[1]), step = as_scalar(c[2]);
  return range(c.graph, start, select(greater(step, 0), maximum(limit, start), minimum(limit, start)), step);
}

DType dtype_asked(Call& c, DType fallback) {
  return c.has_attr("dtype") ? widened(dtype_numbered(c.attr<int64_t>("dtype"))) : fallback;
}

Results eye(Call& c) {
  const Output above = count_to(size_at(c[0], 1)) - count_to(size_at(c[0], 0), 1);
  return cast(equal(above, c.integer("k", 0)), dtype_asked(c, c[0].dtype()));
}

/// The graph's seed decides the numbers.
Results draw(Call& c) {
  c.ignore({"seed"});
  const bool is_like = c.type.ends_with("Like");
  const Output shape = is_like ? sizes_of(c[0]) : wholes(c.graph, c.attr<Dims>("shape"));
  const DType dtype = dtype_asked(c, is_like ? c[0].dtype() : DType::float32);
  return c.type.starts_with("RandomNormal")
             ? random_normal(c.graph, shape, {c.real("mean", 0), c.real("scale", 1), dtype})
             : random_uniform(c.graph, shape, {c.real("low", 0), c.real("high", 1), dtype});
}

Results draw_from(Call& c) {
  c.ignore({"seed"});
  const Output x = c[0];
  if (c.type == "Multinomial")
    return cast(random_categorical(x, c.count("sample_size", 1)), dtype_asked(c, DType::int32));
  return cast(less(random_uniform(c.graph, sizes_of(x), {.dtype = x.dtype()}), x), dtype_asked(c, x.dtype()));
}

}  // namespace

Family generator_lowerings() {
  return {
      {"Constant", constant_value}, {"ConstantOfShape", filled},
      {"Range", count_up},          {"EyeLike", eye},
      {"RandomNormal", draw},       {"RandomNormalLike", draw},
      {"RandomUniform", draw},      {"RandomUniformLike", draw},
      {"Bernoulli", draw_from},     {"Multinomial", draw_from},
  };
}

}  // namespace gradweave::onnx
