#include "wire/tensor_proto.h"

#include "core/arithmetic.h"
#include "core/limit_checks.h"
#include "wire/bytes.h"

namespace gradweave {
namespace {

template <class Element, class List>
Tensor expand(DType dtype, const Shape& shape, const List& list, int64_t& repeated_bytes) {
  if (list.size() > shape.size()) fail("a tensor of shape {} lists {} values", shape, list.size());
  const auto last = list.empty() ? Element() : static_cast<Element>(list.Get(list.size() - 1));
  int64_t element_bytes = sizeof(Element);
  if constexpr (std::is_same_v<Element, std::string>) element_bytes += std::ssize(last);
  const int64_t added = checked_product(shape.size() - list.size(), element_bytes);
  repeated_bytes = checked_sum(repeated_bytes, added);
  check_limit(&Limits::repeated_bytes, repeated_bytes, "repeating one value to fill the shape {}", shape);

  Tensor tensor = Tensor::uninitialized(dtype, shape);
  auto* elements = static_cast<Element*>(tensor.data());
  std::fill(std::copy(list.begin(), list.end(), elements), elements + shape.size(), last);
  return tensor;
}

Tensor decode_content(DType dtype, const Shape& shape, const std::string& content) {
  if (dtype == DType::string || checked_product(shape.size(), size_of(dtype)) != std::ssize(content)) {
    fail("{} bytes are not a tensor of {} {}", content.size(), dtype, shape);
  }
  Tensor tensor = Tensor::uninitialized(dtype, shape);
  content.copy(static_cast<char*>(tensor.data()), content.size());
  normalize_bools(tensor);
  return tensor;
}

}  // namespace

void encode_shape(const Shape& shape, proto::TensorShapeProto& message) {
  message.set_unknown_rank(!shape.has_rank());
  for (const int64_t dim : shape.dims()) message.add_dim()->set_size(dim);
}

Shape decode_shape(const proto::TensorShapeProto& message) {
  if (message.unknown_rank()) return Shape::unknown();
  std::vector<int64_t> dims;
  for (const auto& dim : message.dim()) dims.push_back(dim.size());
  return Shape(std::move(dims));
}

void encode_tensor(const Tensor& tensor, proto::TensorProto& message) {
  const DType dtype = tensor.dtype();
  message.set_dtype(encode_dtype(dtype));
  encode_shape(tensor.shape(), *message.mutable_tensor_shape());
  // A single number goes in a list, where people can read it.
  if (dtype == DType::string) {
    for (const std::string& text : tensor.values<std::string>()) message.add_string_val(text);
  } else if (tensor.size() == 1 && dtype == DType::float32) {
    message.add_float_val(tensor.values<float>()[0]);
  } else if (tensor.size() == 1 && dtype == DType::int32) {
    message.add_int_val(tensor.values<int32_t>()[0]);
  } else {
    message.mutable_tensor_content()->assign(bytes_of(tensor));
  }
}

Tensor decode_tensor(const proto::TensorProto& message, int64_t& repeated_bytes) {
  const DType dtype = decode_dtype(message.dtype());
  if (size_of(dtype) == 0) return {};
  const Shape shape = decode_shape(message.tensor_shape());
  if (!shape.is_known()) fail("a tensor needs a known shape, not {}", shape);
  if (!message.tensor_content().empty()) return decode_content(dtype, shape, message.tensor_content());
  switch (dtype) {
    case DType::float32: return expand<float>(dtype, shape, message.float_val(), repeated_bytes);
    case DType::float64: return expand<double>(dtype, shape, message.double_val(), repeated_bytes);
    case DType::float16:
    case DType::bfloat16: return expand<uint16_t>(dtype, shape, message.half_val(), repeated_bytes);
    case DType::int8:
    case DType::uint8: return expand<uint8_t>(dtype, shape, message.int_val(), repeated_bytes);
    case DType::int16:
    case DType::uint16: return expand<uint16_t>(dtype, shape, message.int_val(), repeated_bytes);
    case DType::int32: return expand<int32_t>(dtype, shape, message.int_val(), repeated_bytes);
    case DType::uint32: return expand<uint32_t>(dtype, shape, message.uint32_val(), repeated_bytes);
    case DType::int64: return expand<int64_t>(dtype, shape, message.int64_val(), repeated_bytes);
    case DType::uint64: return expand<uint64_t>(dtype, shape, message.uint64_val(), repeated_bytes);
    case DType::boolean: return expand<bool>(dtype, shape, message.bool_val(), repeated_bytes);
    case DType::string: return expand<std::string>(dtype, shape, message.string_val(), repeated_bytes);
    case DType::unknown: break;
  }
  return {};
}

void normalize_bools(Tensor& tensor) {
  if (tensor.dtype() != DType::boolean) return;
  for (uint8_t& byte : std::span(static_cast<uint8_t*>(tensor.data()), tensor.size())) byte = byte != 0;
}

}  // namespace gradweave
