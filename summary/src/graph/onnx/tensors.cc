#include "graph/onnx/tensors.h"

#include "core/limit_checks.h"
#include "graph/onnx/dtypes.h"
#include "wire/bytes.h"
#include "wire/tensor_proto.h"

namespace gradweave::onnx {
namespace {

template <class T, class List>
Tensor from_list(const List& values, const Shape& shape) {
  if (values.size() != shape.size()) fail("it has {} values for the shape {}", values.size(), shape);
  Tensor tensor = Tensor::uninitialized(dtype_of<T>(), shape);
  std::ranges::copy(values, tensor.values<T>().begin());
  return tensor;
}

Tensor from_bytes(const void* bytes, DType dtype, const Shape& shape) {
  Tensor tensor = Tensor::uninitialized(dtype, shape);
  std::copy_n(static_cast<const char*>(bytes), tensor.byte_size(), static_cast<char*>(tensor.data()));
  return tensor;
}

Tensor from_typed_fields(const pb::TensorProto& message, DType dtype, const Shape& shape) {
  switch (dtype) {
    case DType::float32: return from_list<float>(message.float_data(), shape);
    case DType::float64: return from_list<double>(message.double_data(), shape);
    case DType::int64: return from_list<int64_t>(message.int64_data(), shape);
    case DType::string: return from_list<std::string>(message.string_data(), shape);
    case DType::uint32:
    case DType::uint64: return from_list<uint64_t>(message.uint64_data(), shape).cast(dtype);
    case DType::float16:
    case DType::bfloat16:
      return from_bytes(from_list<uint16_t>(message.int32_data(), shape).data(), dtype, shape);
    default: return from_list<int32_t>(message.int32_data(), shape).cast(dtype);
  }
}

/// The file that another one, which lies in `folder`, names. It must lie below that folder, also once links
/// are followed, so that a stranger's model cannot read the user's other files.
std::filesystem::path file_below(const std::filesystem::path& folder, const std::string& name) {
  std::error_code problem;
  const std::filesystem::path root = std::filesystem::canonical(folder.empty() ? "." : folder, problem);
  std::filesystem::path file = problem ? root : std::filesystem::weakly_canonical(root / name, problem);
  if (problem) fail("cannot find '{}' in '{}': {}", name, folder.string(), problem.message());
  if (name.find('\0') != std::string::npos || std::ranges::mismatch(root, file).in1 != root.end())
    fail("'{}' leads out of the folder '{}'; copy the file into it", name, root.string());
  return file;
}

}  // namespace

TensorInfo decode_type(const pb::TypeProto& message) {
  TensorInfo info{dtype_or_unknown(message.tensor_type().elem_type())};
  if (!message.tensor_type().has_shape()) return info;
  std::vector<int64_t> dims;
  // Some exporters write -1 for a free dimension.
  for (const auto& dim : message.tensor_type().shape().dim())
    dims.push_back(dim.has_dim_value() && dim.dim_value() >= 0 ? dim.dim_value() : any);
  info.shape = Shape(dims);
  return info;
}

Tensor TensorDecoder::decode(const pb::TensorProto& message) {
  const DType dtype = dtype_or_unknown(message.data_type());
  if (dtype == DType::unknown) return {};
  try {
    const Shape shape(std::vector<int64_t>(message.dims().begin(), message.dims().end()));
    if (!shape.is_known()) fail("it has the shape {}", shape);
    check_tensor_limit(dtype, shape);
    const uint64_t bytes = shape.size() * size_of(dtype);
    Tensor tensor;
    if (dtype == DType::string || (message.data_location() == 0 && !message.has_raw_data())) {
      tensor = from_typed_fields(message, dtype, shape);
    } else if (message.data_location() != 0) {
      tensor = read_external(message, dtype, shape, bytes);
    } else if (message.raw_data().size() == bytes) {
      tensor = from_bytes(message.raw_data().data(), dtype, shape);
    } else {
      fail("it has {} bytes, but {} {} takes {}", message.raw_data().size(), dtype, shape, bytes);
    }
    normalize_bools(tensor);
    return tensor.cast(widened(dtype));
  } catch (const Error& error) {
    fail("the tensor '{}': {}", message.name(), error.reason());
  }
}

Tensor TensorDecoder::read_external(const pb::TensorProto& message, DType dtype, const Shape& shape,
                                    uint64_t bytes) {
  std::map<std::string, std::string> fields;
  for (const auto& entry : message.external_data()) fields[entry.key()] = entry.value();
  const auto number = [&](const std::string& key, uint64_t fallback) {
    const std::optional<uint64_t> value =
        fields.contains(key) ? parse_integer<uint64_t>(fields[key]) : fallback;
    if (!value) fail("its {} '{}' is not a number", key, fields[key]);
    return *value;
  };
  if (!folder_)
    fail("its data is in the file '{}', so the model must be read by import_graph", fields["location"]);
  if (number("length", bytes) != bytes)
    fail("it has {} bytes, but {} {} takes {}", fields["length"], dtype, shape, bytes);

  const InputFile file(file_below(*folder_, fields["location"]));
  const uint64_t offset = number("offset", 0);
  if (offset > file.size() || bytes > file.size() - offset) fail("'{}' is cut short", file.path().string());
  uint64_t& unread = unread_.try_emplace(file.path(), file.size()).first->second;
  repeated_bytes_ += bytes - std::min(bytes, unread);
  unread -= std::min(bytes, unread);
  check_limit(&Limits::repeated_bytes, repeated_bytes_, "reading {} bytes of external data again",
              repeated_bytes_);
  Tensor tensor = Tensor::uninitialized(dtype, shape);
  file.read(offset, tensor.data(), bytes);
  return tensor;
}

void encode_tensor(const Tensor& tensor, pb::TensorProto& message) {
  message.set_data_type(static_cast<int>(number_of(tensor.dtype())));
  for (const int64_t dim : tensor.shape().dims()) message.add_dims(dim);
  if (tensor.dtype() == DType::string) {
    for (const std::string& text : tensor.values<std::string>()) message.add_string_data(text);
  } else {
    message.mutable_raw_data()->assign(static_cast<const char*>(tensor.data()), tensor.byte_size());
  }
}

}  // namespace gradweave::onnx
