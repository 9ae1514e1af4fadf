#include "formats/arrays.h"

#include "core/fail.h"

namespace gradweave {

Tensor announced_tensor(const ByteStream& stream, DType dtype, const std::vector<int64_t>& dims,
                        uint64_t element_bytes) {
  auto bytes = static_cast<int64_t>(element_bytes);
  for (const int64_t dim : dims) {
    // An empty array's other dimensions must not overflow either.
    if (__builtin_mul_overflow(bytes, std::max<int64_t>(dim, 1), &bytes)) {
      fail("{} is damaged: its header announces the impossible shape {}", stream.name(), list_text(dims));
    }
  }
  if (std::ranges::count(dims, 0) > 0) bytes = 0;
  stream.expect(bytes);
  try {
    return Tensor::uninitialized(dtype, Shape(dims));
  } catch (const Error& error) {
    fail("cannot read {}: {}", stream.name(), error.reason());
  }
}

Tensor read_elements(ByteStream& stream, DType dtype, const std::vector<int64_t>& dims, std::endian order) {
  const size_t width = size_of(dtype);
  Tensor tensor = announced_tensor(stream, dtype, dims, width);
  const size_t bytes = tensor.byte_size();
  auto* data = static_cast<unsigned char*>(tensor.data());
  stream.read(data, bytes);
  if (width > 1 && order != std::endian::native) {
    for (uint64_t at = 0; at < bytes; at += width) std::reverse(data + at, data + at + width);
  }
  // A bool that is neither 0 nor 1 is undefined behaviour.
  if (dtype == DType::boolean) std::transform(data, data + bytes, data, [](auto byte) { return byte != 0; });
  return tensor;
}

uint64_t unsigned_from(std::string_view bytes, std::endian order) {
  uint64_t value = 0;
  for (size_t index = 0; index < bytes.size(); ++index) {
    const size_t place = order == std::endian::big ? index : bytes.size() - 1 - index;
    value = value << 8 | static_cast<unsigned char>(bytes[place]);
  }
  return value;
}

}  // namespace gradweave
